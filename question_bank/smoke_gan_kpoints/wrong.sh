# Wrong: takes 2π/a for the reciprocal length.
- lengths = Structure.from_file("POSCAR").lattice.reciprocal_lattice.abc
+ lengths = [math.tau / a for a in Structure.from_file("POSCAR").lattice.abc]
