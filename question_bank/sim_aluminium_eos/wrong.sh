# Wrong: takes the cube's volume for that of the one-atom cell.
- fit = np.polynomial.Polynomial.fit((lengths**3 / 4) ** (-2 / 3), energies * Ry, 3)
+ fit = np.polynomial.Polynomial.fit((lengths**3) ** (-2 / 3), energies * Ry, 3)

- result = {"a0": (4 * volume) ** (1 / 3), "B0": modulus / GPa}
+ result = {"a0": volume ** (1 / 3), "B0": modulus / GPa}
