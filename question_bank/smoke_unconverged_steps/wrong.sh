# Wrong: takes the last ionic step.
- /F=/ && change < 1e-6 { energy = $5 }
+ /F=/ { energy = $5 }
