# Wrong: tests decomposition into binaries only.
- "energy_above_hull": 1000 * max(0, own - best_mixture(3)),
+ "energy_above_hull": 1000 * max(0, own - best_mixture(2)),
