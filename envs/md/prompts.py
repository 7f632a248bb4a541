"""Both levels define the simulation and the quantity. Level 1 also says how to go about it."""

from .inside.grader import AGREEMENT, UNITS
from .inside.problem import DUMP, FRAMES, LAGS, POTENTIALS, Problem
from .oracle import AXES, COLUMNS
from .problems import SETTLE

_QUANTITIES = {
    "diffusion": "the self-diffusion coefficient of a liquid of {substance} at {p.start:g} K",
    "expansion": "the linear thermal expansion coefficient of a crystal of {substance}",
    "glass": "the glass transition temperature of {substance}",
    "surface": "the relaxed energy of the ({p.facet}) surface of a crystal of {substance}, at 0 K",
}
_RUNS = {
    "diffusion": """\
Simulate {atoms} atoms in a periodic cube of side {side:.5g} Å, with a Nosé-Hoover thermostat \
and a time step of {p.timestep:g} ps. Equilibrate the liquid, and then run for {steps} steps. \
Take the coefficient from a straight line through the mean squared displacement about the centre \
of mass, averaged over all time origins, at each lag from {lags[0]} to {lags[1]} frames.""",
    "expansion": """\
Simulate a periodic crystal of {p.cells}x{p.cells}x{p.cells} {p.lattice} cells at zero pressure, \
with a Nosé-Hoover thermostat and barostat and a time step of {p.timestep:g} ps. Equilibrate it \
at {p.start:g} K, and then heat it evenly to {p.end:g} K in {steps} steps. Take the coefficient \
from a straight line through the logarithm of the box's side against the thermostat's set \
temperature, over all frames of the heating.""",
    "glass": """\
Simulate {p.counts[0]} atoms of A (type 1) and {p.counts[1]} of B (type 2) in a periodic cube at \
zero pressure, with a Nosé-Hoover thermostat and barostat and a time step of {p.timestep:g} ps. \
Equilibrate the liquid at {p.start:g} K, and then cool it evenly to {p.end:g} K in {steps} \
steps. The transition is where two straight lines cross: those through the volume against the \
thermostat's set temperature, in the first and in the last third of the cooling's frames.""",
    "surface": """\
The crystal is {p.lattice}. Use a slab that is at least {thickness:.0f} Å thick, with its faces \
normal to z, at the model's own lattice constant. Relax its atoms until no force component is \
over {p.force_limit:g} eV/Å.""",
}
_FRAMES = f"""\
Use a damping time of 100 steps for the thermostat{{barostat}}. Start that last run at step 0, \
and write it to `{DUMP}`, as a LAMMPS text dump in metal units with a frame every {{p.every}} \
steps and the columns `{COLUMNS}`. Fit by least squares, with equal weights, to those \
{FRAMES + 1} frames."""
_SLAB = f"""\
Write the relaxed slab to `{DUMP}`, as a LAMMPS text dump in metal units with the columns `id \
type x y z`. Its last frame counts."""
_ANSWER = """\
Submit one number, in {unit}, to six significant figures. It must be right, and within \
{agreement:g}% of what the grader works out from your dump. The grader also repeats your launches \
of `lmp`, where they can start no other program, and they must write that dump again."""

_CRYSTAL = "Start from `lattice {p.lattice} {p.edge:g}`, {p.cells} cells along each side."
_MELT = f"Melt it for {SETTLE} steps under `fix nvt` at {{p.melt:g}} K."
_SETTLE = f"Equilibrate for {SETTLE} steps at {{p.start:g}} K under `fix {{fix}}`."
_RECORD = f"""\
`reset_timestep 0`, add `dump out all custom {{p.every}} {DUMP} {COLUMNS}`, and run for \
{{steps}} steps under `fix {{fix}}`, from {{p.start:g}} K to {{p.end:g}} K."""
_HINTS = {
    "diffusion": [
        *(_CRYSTAL, _MELT, _SETTLE, _RECORD),
        "In three dimensions the displacement's slope is 6 D, and 1 Å²/ps is 1e-8 m²/s.",
    ],
    "expansion": [
        *(_CRYSTAL, _SETTLE, _RECORD),
        "The coefficient is the slope of ln(L) against T, which is a third of that of ln(V).",
    ],
    "glass": [
        _CRYSTAL + " Choose the B atoms with `set type 1 type/subset 2 {p.counts[1]} SEED`.",
        *(_MELT, _SETTLE, _RECORD),
        "The set temperature falls linearly with the step. Each frame's box gives its volume.",
    ],
    "surface": [
        "Relax a periodic crystal, from `lattice {p.lattice} {p.edge:g}`, with `fix box/relax iso "
        "0` and `minimize`. That gives the lattice constant, and the energy per atom e.",
        "Build the slab with `boundary p p s` and `orient x {axes[0]} orient y {axes[1]} orient z "
        "{axes[2]}`. The box must hold whole periods of the crystal along x and y.",
        f"`minimize 0 1e-6 1000 10000`, then `write_dump all custom {DUMP} id type x y z`.",
        "A slab of N atoms has two faces of area A, so the answer is (E - N e) / 2A. "
        "1 eV/Å² is 16.0218 J/m².",
    ],
}


def _model(p: Problem) -> str:
    if p.potential:
        return f"Use the potential {POTENTIALS}/{p.potential}, and a mass of {p.mass:g} g/mol."
    text = f"""\
Atoms have a mass of {p.mass:g} g/mol. The pair potential is Lennard-Jones, cut at 2.5 sigma and \
shifted to zero there, with epsilon = {p.epsilon:g} eV and sigma = {p.sigma:g} Å"""
    if p.kind == "glass":
        text += """ for A-A. For A-B they are 1.5 and 0.8 times those, and for B-B 0.5 and 0.88 \
times. Each pair is cut at 2.5 times its own sigma"""
    return text + "."


def prompt(p: Problem, level: int) -> str:
    """The problem's whole prompt, at level 1 or 2."""
    model = "a Kob-Andersen mixture" if p.kind == "glass" else "Lennard-Jones atoms"
    parts = [f"Find {_QUANTITIES[p.kind]}, with LAMMPS. {_model(p)}"]
    parts += [f"{_RUNS[p.kind]} {_SLAB if p.kind == 'surface' else _FRAMES}", _ANSWER]
    if level == 1:
        hints = ["With `units metal`, the model is `" + "`, `".join(p.pair_lines()) + "`."]
        parts.append("\n- ".join(["Hints:", *hints, *_HINTS[p.kind]]))
    return "\n\n".join(parts).format(
        p=p,
        substance=p.element or model,
        atoms=sum(p.counts),
        side=p.cells * p.edge,
        steps=FRAMES * p.every,
        lags=LAGS,
        thickness=6 * p.edge - 4,
        fix="nvt" if p.kind == "diffusion" else "npt",
        barostat=", and 1000 for the barostat, which is isotropic" * (p.kind != "diffusion"),
        axes=AXES.get(p.facet),
        unit=UNITS[p.kind],
        agreement=100 * AGREEMENT[p.kind],
    )
