# Wrong: assumes that nickel comes first.
- nickel = [symbol == "Ni" for symbol in poscar.site_symbols]
+ nickel = [True, False]

- tags["MAGMOM"] = [2 if site.specie.symbol == "Ni" else 0 for site in poscar.structure]
+ tags["MAGMOM"] = 4 * [2] + 4 * [0]
