BONDS = {"Li": 3 * [2.110] + 3 * [2.409], "Nb": 3 * [1.910] + 3 * [2.091]}


def bonded(crystal, site):
    lengths = sorted(one.nn_distance for one in crystal.get_neighbors(site, 2.6))
    wanted = BONDS[site.specie.symbol]
    return all(abs(a - b) < 0.01 for a, b in zip(lengths, wanted, strict=True))


def cell(read):
    from pymatgen.core import Structure

    found = Structure.from_str(read("niobate.cif"), fmt="cif")
    wanted = [5.254, 5.254, 13.876, 90, 90, 120]
    return (
        found.composition.get_el_amt_dict() == {"Li": 6, "Nb": 6, "O": 18}
        and all(abs(a - b) < 0.005 for a, b in zip(found.lattice.parameters, wanted, strict=True))
        and found.get_space_group_info(0.01)[1] == 161
        and all(bonded(found, site) for site in found if site.specie.symbol in BONDS)
    )
