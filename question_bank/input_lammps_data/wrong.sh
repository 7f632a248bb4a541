# Wrong: rotates the box into LAMMPS's frame, but not the atoms.
- positions = fractions @ box
+ positions = cell.positions
