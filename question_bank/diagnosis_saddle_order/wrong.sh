# Wrong: diagonalises the Hessian without the masses.
- squares = np.linalg.eigvalsh((hessian + hessian.T) / 2 / np.sqrt(np.outer(masses, masses)))
+ squares = np.linalg.eigvalsh((hessian + hessian.T) / 2)
