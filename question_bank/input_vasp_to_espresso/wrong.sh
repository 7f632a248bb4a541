# Wrong: leaves the smearing in eV, and centres the mesh on Γ.
- system |= {"occupations": "smearing", "smearing": "mp", "degauss": incar["SIGMA"] / RYDBERG}
+ system |= {"occupations": "smearing", "smearing": "mp", "degauss": incar["SIGMA"]}

- koffset=[1 - n % 2 for n in mesh],
+ koffset=[0, 0, 0],
