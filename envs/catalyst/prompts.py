"""A prompt states every criterion that the grader applies."""

from .inside.grader import ENERGY
from .jobs import METAL_SITES, Crystal, Job

_SITES = {
    "ontop": "an atom of the outermost layer",
    "bridge": "a bridge site, midway between two neighbours in the outermost layer",
    "shortbridge": "a short-bridge site, midway between two neighbours in an outermost row",
    "longbridge": "a long-bridge site, midway between the nearest atoms of two outermost rows",
    "hollow": "a four-fold hollow site",
    "fcc": "an fcc hollow site, which has no atom under it in the second layer",
    "hcp": "an hcp hollow site, which has an atom under it in the second layer",
}
_SLAB = """\
The slab must be an unrelaxed, stoichiometric piece of the crystal, of whole atomic layers, with \
the indices taken in the conventional cell. It must be at least {job.thickness:g} Å thick from \
its lowest atom to its highest. There must be at least {job.vacuum:g} Å of vacuum between the \
outermost atoms{adsorbate} and the next image, and periodic images in the plane must be at least \
{job.width:g} Å apart."""
_MODEL = """\
The atom comes straight down on the frozen slab, and stops at the first minimum of the energy in \
ASE's EMT. That is a crude model, so these are model energies, and need not match experiment."""
_RANK = """\
Rank the sites {sites} of {surface} by the adsorption energy of one {job.molecule} atom: the \
energy of both together, less those of the clean slab and the free atom. {model} Use a slab at \
least {job.thickness:g} Å thick, with periodic images at least {job.width:g} Å apart in the \
plane.

Submit a JSON list of [site, energy in eV], the most stable first. Each energy must be within \
{energy} eV."""
_FORMATS = """\
as CIF, POSCAR, extended XYZ or pymatgen's JSON. Any supercell, origin and orientation will do."""


def _crystal(crystal: Crystal) -> str:
    origin = " (first origin)" if crystal.group in (224, 227) else ""
    sides = f"a = {crystal.a:g} Å" + (f", c = {crystal.c:g} Å" if crystal.c != crystal.a else "")
    sites = " and ".join(f"{element} at {place}" for element, place in crystal.sites.items())
    return f"The crystal is {crystal.name}: space group {crystal.group}{origin}, {sides}, {sites}."


def _placing(job: Job, surface: str) -> str:
    if job.site == "best":
        return (
            f"Put one {job.molecule} atom on the most stable site of {surface}, at the height "
            f"where it comes to rest, within 0.1 Å. {_MODEL}"
        )
    site = _SITES[job.site]
    if job.atom:
        element, count = job.atom
        site = f"an outermost {element} atom whose coordination number in the slab is {count}"
    binding = next(one for one in "CNOH" if one in job.molecule)
    level = "that atom" if job.site == "ontop" else "the outermost layer"
    text = (
        f"Put one {job.molecule} on {surface}. Its {binding} atom must be straight over {site}, "
        f"{job.height:g} Å higher than {level}, within 0.1 Å."
    )
    if len(job.molecule) > 1:
        text += (
            " The molecule must keep its gas-phase shape, and none of its other atoms may be lower "
            "than that one, or within 1.5 Å of the slab's."
        )
    return text


def prompt(job: Job) -> str:
    """The job's whole prompt."""
    surface = f"the ({''.join(map(str, job.miller))}) surface"
    parts = [_crystal(job.crystal)]
    if job.after:
        parts[0] += (
            " This is a step in a chain: you may build on your earlier answers, which follow."
        )
    if job.kind == "rank":
        sites = ", ".join(METAL_SITES[job.miller])
        parts.append(
            _RANK.format(job=job, sites=sites, surface=surface, model=_MODEL, energy=ENERGY)
        )
        return "\n\n".join(parts)
    if job.kind == "bulk":
        parts.append("Build the bulk crystal.")
    else:
        what = _placing(job, surface) if job.molecule else f"Cut a clean slab with {surface}."
        parts += [
            what,
            _SLAB.format(job=job, adsorbate=", adsorbate included," if job.molecule else ""),
        ]
    how = "Submit the structure's text, or the path of a file in the workspace that holds it,"
    if job.passed_on:
        how = "Files do not reach the next step, so submit the structure's text itself,"
    return "\n\n".join([*parts, f"{how} {_FORMATS}"])
