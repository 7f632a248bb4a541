"""The tools for the agent's own candidates. None is given the hidden molecule."""

from typing import Any, Literal

from harness import tool

from ...common.inside.faults import INSTALLATION, ours
from . import chemistry, masses, nmr
from .graph import Graph
from .shifts import Estimate, Predictor

_MAX_FORMULAS = 30
_RANGES = {
    "13C": """\
alkyl 5-50; C-Br, C-S 10-50; C-Cl 25-65; C-N 28-65; alkyne 65-90; C-O 50-85; O-C-O 88-112
nitrile 110-125; alkene 100-150; aromatic 100-150; aromatic C-O or C=N 145-168
urea, carbamate, carbonate 150-162; ester, amide, acid 160-185; aldehyde 185-205; ketone 180-220""",
    "1H": """\
alkyl 0.7-1.9; next to C=C, C=O or an aromatic ring 1.6-3.0; alkyne 1.8-3.2; H-C-S 2.0-3.2
H-C-N 2.2-3.9; H-C-Cl, H-C-Br 3.0-4.7; H-C-O 3.2-5.3; alkene 4.5-7.7; aromatic 6.0-9.3
aldehyde 9.3-10.5; alcohol OH, amine NH 0.5-5.5; amide NH 5-10; phenol OH 4.5-13; acid OH 9-13.5""",
}


def _cell(estimate: Estimate | None, digits: int) -> str:
    if not estimate:
        return "-"
    shift, spread, examples, radius = estimate
    return f"{shift:.{digits}f} ({radius}, {examples}, {spread:.{digits}f})"


@tool(hidden_args=["table"])
@ours("A library", INSTALLATION)
def predict_shifts(candidate: str, table: str) -> str:
    """[BRIEF] Predict the 13C and 1H shifts of a structure that you propose. [/BRIEF]

    [DETAILED] Each shift is the median over reference molecules with the same surroundings, matched
    as far out as possible, up to five bonds. The sample is not among them. [/DETAILED]

    [PROCEDURAL] Predict each isomer that remains, and prefer the one with the smaller errors. Trust
    a match of three bonds or more; one of 0 or 1 can be off by 20 ppm in 13C. [/PROCEDURAL]

    [WORKFLOW_INTEGRATION] Compare with carbon_nmr, proton_nmr and hsqc, which use the same rule for
    multiplicities. [/WORKFLOW_INTEGRATION]

    [SYNTACTICAL] predict_shifts(candidate="CCO") [/SYNTACTICAL]

    [LIMITATIONS] It ignores stereochemistry and solvent, and gives a CH2 one 1H shift.
    [/LIMITATIONS]

    Args:
        candidate: [ARGS_BRIEF] The structure, as SMILES. [/ARGS_BRIEF] [ARGS_DETAILED] One molecule
            of up to 60 heavy atoms, which are numbered from 1 in the order written.
            [/ARGS_DETAILED]
    """
    graph, rows = Graph.of(chemistry.read(candidate)), []
    for atoms, carbon, proton in Predictor(table).predict(graph):
        element, count = graph.elements[atoms[0]], graph.hydrogens[atoms[0]]
        if element == "C" or count:
            name = element + "H" * bool(count) + str(count) * (count > 1)
            signal = f"{count * len(atoms)}H {nmr.pattern(graph, atoms)}" if count else "-"
            numbers = ",".join(str(atom + 1) for atom in atoms)
            rows.append(f"{numbers} | {name} | {_cell(carbon, 1)} | {_cell(proton, 2)} | {signal}")
    return (
        "Predicted from similar molecules in nmrshiftdb2, not measured. In brackets: bonds "
        "matched, molecules, interquartile range.\natoms | group | 13C/ppm | 1H/ppm | signal\n"
        + "\n".join(rows)
    )


@tool
@ours("A library", INSTALLATION)
def describe_structure(candidate: str) -> dict[str, Any]:
    """Check a SMILES, and give its canonical form, formula and degree of unsaturation.

    Args:
        candidate: The structure, as SMILES.
    """
    from rdkit import Chem

    counts = chemistry.composition(molecule := chemistry.read(candidate))
    return {
        "smiles": Chem.MolToSmiles(molecule),
        "formula": masses.hill(counts),
        "charge": Chem.GetFormalCharge(molecule),
        "unsaturation": masses.unsaturation(counts),
    }


@tool
@ours("A library", INSTALLATION)
def find_formulas(mz: float, ppm: float = 5) -> str:
    """[BRIEF] List the formulas whose molecular ion has this m/z. [/BRIEF]

    [DETAILED] It tries C and H with up to 8 N, 10 O, 3 S and 6 Cl, keeps whole degrees of
    unsaturation of 0 or more, and gives the 30 nearest. [/DETAILED]

    [SYNTACTICAL] find_formulas(mz=46.0413, ppm=5) [/SYNTACTICAL]

    Args:
        mz: The m/z of the pattern's first peak, up to 600.
        ppm: The tolerance, up to 100.
    """
    if not (0 < mz <= masses.MAX_MASS and 0 < ppm <= 100):
        raise ValueError(f"mz must be above 0 and up to {masses.MAX_MASS}, and ppm up to 100")
    found = masses.formulas(mz, ppm)
    rows = [f"{formula}  {error:+.1f}" for error, formula in found[:_MAX_FORMULAS]]
    return f"Formulas that fit: {len(found)}.\nformula  error/ppm\n" + "\n".join(rows)


@tool
@ours("A library", INSTALLATION)
def isotope_pattern(formula: str) -> str:
    """Compute the isotope pattern of a formula's molecular ion.

    Args:
        formula: Such as C2H6O.
    """
    peaks = masses.pattern(masses.read_formula(formula))
    return f"Computed from natural abundances, not measured.\n{masses.table(peaks)}"


@tool
def shift_ranges(nucleus: Literal["1H", "13C"]) -> str:
    """Give the usual ranges of chemical shifts, by kind of atom.

    Args:
        nucleus: Whose shifts.
    """
    return f"Usual {nucleus} shifts in ppm, as a rough guide:\n{_RANGES[nucleus]}"
