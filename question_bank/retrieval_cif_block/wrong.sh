# Wrong: reads the pressure as pascals.
- and block["_diffrn_ambient_pressure"] <= 200
+ and block["_diffrn_ambient_pressure"] <= 200_000
