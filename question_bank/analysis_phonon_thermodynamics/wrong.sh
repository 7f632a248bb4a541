# Wrong: normalises to three modes, which is per atom.
- R, KELVIN_PER_THZ, T, MODES = 8.314463, 47.99243, 300, 3 * 3
+ R, KELVIN_PER_THZ, T, MODES = 8.314463, 47.99243, 300, 3
