"""A match allows any orientation, and so cannot tell the slab's faces apart."""

import io


def frozen_base(read):
    from ase.io.vasp import read_vasp

    atoms = read_vasp(io.StringIO(read("POSCAR")))
    return all(atoms[i].symbol == "Pt" for one in atoms.constraints for i in one.get_indices())
