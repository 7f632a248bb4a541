"""The tools that see the hidden molecule. None takes an argument from the agent."""

from typing import Any

from harness import tool

from ...common.inside.faults import ours
from . import chemistry, masses, nmr, vibrations


@tool(hidden_args=["record"])
def carbon_nmr(record: dict[str, Any]) -> str:
    """[BRIEF] Give the sample's measured, proton-decoupled 13C NMR shifts. [/BRIEF]

    [DETAILED] Each set of equivalent carbons gives one line, and no two lines coincide. There are
    no intensities. [/DETAILED]

    [PROCEDURAL] Count the lines first. Fewer lines than the formula has carbons means symmetry.
    [/PROCEDURAL]

    [CONTEXTUAL] The shifts are from nmrshiftdb2, in ppm from tetramethylsilane. [/CONTEXTUAL]

    [WORKFLOW_INTEGRATION] A line that hsqc lacks is a carbon with no hydrogen. shift_ranges says
    what kinds of carbon lie where. [/WORKFLOW_INTEGRATION]
    """
    with ours("The instrument"):
        return nmr.carbon(record)


@tool(hidden_args=["record"])
def proton_nmr(record: dict[str, Any]) -> str:
    """[BRIEF] Give the sample's measured 1H NMR shifts, with derived integrals and multiplicities.
    [/BRIEF]

    [DETAILED] The integrals are whole numbers of protons, and add up to all that the molecule has.
    A multiplicity is n+1, where n counts the protons on the neighbouring carbons that are not
    equivalent to the signal's own. [/DETAILED]

    [PROCEDURAL] Add up the integrals to get the formula's hydrogens, then join signals whose
    multiplicities account for each other. [/PROCEDURAL]

    [CONTEXTUAL] The shifts are from nmrshiftdb2, whose records have no couplings. The rest is
    derived from the structure. [/CONTEXTUAL]

    [WORKFLOW_INTEGRATION] Use hsqc to take apart signals that overlap. [/WORKFLOW_INTEGRATION]

    [LIMITATIONS] There are no coupling constants, no long-range couplings, and none to OH or NH.
    [/LIMITATIONS]
    """
    with ours("The instrument"):
        return nmr.proton(record)


@tool(hidden_args=["record"])
def hsqc(record: dict[str, Any]) -> str:
    """[BRIEF] Give the sample's HSQC peaks, derived from the assigned shifts: which protons sit on
    which carbon. [/BRIEF]

    [DETAILED] It is multiplicity-edited, so a CH2 has another phase than a CH or a CH3. A CH2 whose
    two protons differ has two peaks. [/DETAILED]

    [WORKFLOW_INTEGRATION] A signal of proton_nmr that has no peak here is an OH, NH or SH.
    [/WORKFLOW_INTEGRATION]
    """
    with ours("The instrument"):
        return nmr.hsqc(record)


@tool(hidden_args=["smiles", "seed"])
def mass_spectrum(smiles: str, seed: int) -> str:
    """[BRIEF] Give the computed isotope pattern of the sample's molecular ion, with accurate
    masses. [/BRIEF]

    [DETAILED] The ion is the radical cation. The first peak has the lightest isotope of every
    element. [/DETAILED]

    [PROCEDURAL] Beside the first peak, M+1 gains about 1.1% for each carbon. M+2 gains about 4.5%
    for each sulfur and 32% for each chlorine. [/PROCEDURAL]

    [WORKFLOW_INTEGRATION] Give the first peak to find_formulas, and compare the candidates with
    isotope_pattern and the 1H integrals. [/WORKFLOW_INTEGRATION]

    [LIMITATIONS] There are no fragment ions, so isomers give the same spectrum. [/LIMITATIONS]
    """
    with ours("The instrument"):
        peaks = masses.measured(chemistry.composition(chemistry.read(smiles)), seed)
    return (
        "Mass spectrum of the molecular ion M+, computed from natural abundances, not measured. "
        f"Simulated errors: up to {masses.MASS_ERROR:g} ppm in m/z and "
        f"{masses.INTENSITY_ERROR:.0%} of each height. No fragments.\n{masses.table(peaks)}"
    )


@tool(hidden_args=["smiles", "seed"], image="xtb", memory_mb=1024)
def infrared(smiles: str, seed: int) -> str:
    """[BRIEF] Give the sample's infrared bands, predicted with GFN2-xTB. It takes some seconds.
    [/BRIEF]

    [DETAILED] One low conformer is relaxed in the gas phase. The wavenumbers are harmonic and not
    scaled, and bands under 2% of the strongest are left out. [/DETAILED]

    [PROCEDURAL] Look above 1500 cm-1 for O-H, N-H, triple bonds and C=O. This method puts acetone's
    C=O near 1785 cm-1, acetonitrile's nitrile near 2420 and ethanol's O-H near 3560. [/PROCEDURAL]

    [LIMITATIONS] No hydrogen bonds between molecules and no overtones, so O-H bands are sharp and
    often weak. [/LIMITATIONS]
    """
    with ours("The instrument"):
        bands = vibrations.bands(smiles, seed)
    return (
        "Infrared bands, predicted with GFN2-xTB (gas phase, harmonic, not scaled), not measured. "
        "Positions may be off by 100 cm-1 or more.\nwavenumber/cm-1  intensity/%\n"
        + "\n".join(f"{place}  {height}" for place, height in bands)
    )


@tool(hidden_args=["smiles"])
def functional_groups(smiles: str) -> str:
    """[BRIEF] Name common groups that the sample has: a hint, derived from its structure. [/BRIEF]

    [DETAILED] It says neither how many of each there are nor where, and passes over rare groups.
    [/DETAILED]
    """
    with ours("The instrument"):
        found = chemistry.groups(chemistry.read(smiles))
    return f"A hint, derived from the structure, not measured: {'; '.join(found) or 'none'}."
