# Wrong: ignores the zero error, and subtracts the instrument's width linearly.
- for zero in np.arange(-0.3, 0.3, 0.001):
+ for zero in [0]:

- broadening = np.radians(np.sqrt(widths**2 - 0.2**2))
+ broadening = np.radians(widths - 0.2)
