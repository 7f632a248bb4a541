# Wrong: compares total energies of cells of different sizes.
- candidates.append((energy / len(atoms), atoms))
+ candidates.append((energy, atoms))
