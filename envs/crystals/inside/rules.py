"""What a proposed crystal must satisfy."""

from dataclasses import dataclass

METASTABLE = 0.1  # eV per atom above the hull
IMPLAUSIBLE = -0.25  # below this, a hole in the model or the hull is likelier than a discovery
MAX_FORCE = 0.5  # eV/Å
MAX_ATOMS = 20  # as in MP-20, whose phases make the hull
CONTACT = 4.5  # Å; beyond the contacts between the layers of a van der Waals crystal
CONTACT_RADII = 1.15  # times two covalent radii, where that is more, as in the alkali metals
MAX_VOID = 4.0  # Å from any point to an atom; caesium, the most open metal, has 3.4
SYMPREC = 0.1  # Å; loose, so that a slight strain does not pass for a lower symmetry
SETTLING = (0.01, 15)  # eV/Å and steps of the relaxation that a crystal system must survive
SYSTEMS = {
    "triclinic": (1, 2),
    "monoclinic": (3, 15),
    "orthorhombic": (16, 74),
    "tetragonal": (75, 142),
    "trigonal": (143, 167),
    "hexagonal": (168, 194),
    "cubic": (195, 230),
}
FOLDER = "/workspace"
STATES, RISKS = "lemat_icsd_oxi_state_mapping.json", "hhi_element_properties.json"
HULL, HASHES = "mp20_mlip_hull.csv.gz", "mp20_bawl_fingerprints.txt.gz"


@dataclass(frozen=True)
class Rules:
    """What one discovery task asks for."""

    count: int  # crystals wanted
    calls: int  # evaluations of the model
    allowed: str  # elements, between spaces
    required: str = ""
    system: str | None = None
    max_risk: float | None = None
