# Wrong: takes kcal/mol for eV, and lets a negative drift through.
- UNITS = {"metal": (1000, 1000), "real": (1, 43.3641)}
+ UNITS = {"metal": (1000, 1000), "real": (1, 1000)}

- best = max(step for step, drift in drifts.items() if abs(drift) <= 0.5)
+ best = max(step for step, drift in drifts.items() if drift <= 0.5)
