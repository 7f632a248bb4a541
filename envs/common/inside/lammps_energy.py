"""Evaluate frames of a dump with the task's own potential, whatever the agent's script used."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from . import confined, lammps
from .lammps_dump import Frame, Unfit, parse

# {name: LAMMPS's formula}, in metal units
_QUANTITIES = {
    "PotEng": "pe",
    "TotEng": "etotal",
    "Fnorm": "fnorm",
    "Fmax": "fmax",
    "Volume": "vol",
    **{f"P{axes}": f"p{axes}" for axes in ("xx", "yy", "zz", "xy", "xz", "yz")},
}
NAMES = (*_QUANTITIES, "atoms", "Time", "timestep", "C44", "C11-C12")
_MOST_ATOMS_PER_VOLUME = 1  # in Å⁻³. Denser frames would take long, and no solid is near it.
_VACUUM = 30  # Å
_LEAST_STRAIN, _GPA_PER_BAR = 1e-9, 1e-4

Values = dict[str, float]


def evaluate(frames: Sequence[Frame], model: Sequence[str], types: int) -> list[Values]:
    """`model` has the commands that set the masses and the potential. Unfit if LAMMPS fails."""
    data = {f"{number}.data": _data_file(frame, types) for number, frame in enumerate(frames)}
    found = compute([[f"read_data {name}", *model] for name in data], "run 0", data)
    if len(found) != len(frames):
        compute_or_raise([f"region box block {'0 9 ' * 3}", f"create_box {types} box", *model])
        raise Unfit("LAMMPS cannot compute its energies")
    return found


def compute(systems: Sequence[Sequence[str]], act: str, data: Mapping[str, str]) -> list[Values]:
    """Build each system and act on it. The results stop at the first that fails."""
    formulas = _QUANTITIES.values()
    last = [f"thermo_style custom {' '.join(formulas)}", act]
    last.append('print "= ' + " ".join(f"$({one})" for one in formulas) + '"')
    first = ["clear", "units metal", "box tilt large"]
    script = "".join(f"{line}\n" for system in systems for line in (*first, *system, *last))
    with confined.scratch() as folder:
        for name, text in data.items():
            (folder / name).write_text(text)
        output = confined.run(["lmp", "-log", "none", "-nocite"], folder, stdin=script).output
    rows = [line.split()[1:] for line in output.splitlines() if line.startswith("= ")]
    return [dict(zip(_QUANTITIES, map(float, row), strict=True)) for row in rows]


def compute_or_raise(system: Sequence[str], act: str = "run 0") -> Values:
    """For a system of the task's own, whose failure is ours."""
    if not (found := compute([system], act, {})):
        raise RuntimeError(f"lmp fails on the task's own model: {'; '.join(system)}")
    return found[0]


def padded(frame: Frame) -> Frame:
    """With vacuum along each direction that is not periodic."""
    extra = [0 if periodic else _VACUUM for periodic in frame.periodic]
    return frame._replace(cell=frame.cell + np.diag(extra))


def _data_file(frame: Frame, types: int) -> str:
    if len(frame.types) > _MOST_ATOMS_PER_VOLUME * frame.volume:
        raise Unfit("its atoms are crushed together")
    places = (frame.positions @ np.linalg.inv(frame.cell) % 1) @ frame.cell
    (x, _, _), (xy, y, _), (xz, yz, z) = frame.cell.tolist()
    lines = ["", f"{len(places)} atoms", f"{types} atom types"]
    lines += [f"0 {x} xlo xhi", f"0 {y} ylo yhi", f"0 {z} zlo zhi", f"{xy} {xz} {yz} xy xz yz"]
    lines += ["", "Atoms", ""]
    for number, (kind, place) in enumerate(zip(frame.types, places.tolist(), strict=True), 1):
        lines.append(f"{number} {int(kind)} {place[0]} {place[1]} {place[2]}")
    if frame.velocities is not None:
        lines += ["", "Velocities", ""]
        lines += [f"{n} {a} {b} {c}" for n, (a, b, c) in enumerate(frame.velocities.tolist(), 1)]
    return "\n".join([*lines, ""])


def states(
    stages: Sequence[lammps.Stage], model: Sequence[str], types: int, sizes: set[float] | None
) -> list[Values]:
    """The system before and after each stage, if it has one of these numbers of atoms."""
    facts: list[tuple[str, Values]] = []
    time, step = 0.0, 0
    for stage in stages:
        time = time if stage.first == step else 0.0  # the script has started afresh
        lasts = (stage.last - stage.first) * stage.timestep if stage.command == "run" else 0
        common = {"atoms": stage.atoms, "timestep": stage.timestep}
        if sizes is None or stage.atoms in sizes:
            facts.append((stage.before, common | {"Time": time}))
            facts.append((stage.after, common | {"Time": time + lasts}))
        time, step = time + lasts, stage.last
    texts = dict.fromkeys(text for text, _ in facts)
    frames = [(text, frame) for text in texts for frame in _readings(text, types)]
    try:
        values = evaluate([frame for _, frame in frames], model, types) if frames else []
    except Unfit:
        return []
    found: dict[str, list[Values]] = {text: [] for text in texts}
    for (text, frame), one in zip(frames, values, strict=True):
        found[text].append(one | _moduli(frame, one))
    return [one | fact for text, fact in facts for one in found[text]]


def _readings(text: str, types: int) -> Iterator[Frame]:
    """The frame under each numbering of its types. With one element, types are only labels."""
    try:
        frame = padded(parse(text))
    except Unfit:
        return
    kinds, indices = np.unique(frame.types, return_inverse=True)
    if len(frame.types) > _MOST_ATOMS_PER_VOLUME * frame.volume:
        return
    if types == 1:
        yield frame._replace(types=np.ones_like(frame.types))
    elif len(kinds) <= types:
        for order in itertools.permutations(range(1, types + 1), len(kinds)):
            yield frame._replace(types=np.array(order, dtype=float)[indices])


def _moduli(frame: Frame, values: Values) -> Values:
    """Stress over strain in GPa, for a box that was a cube before it was strained."""
    found = {}
    sides = frame.cell.diagonal()
    tilts = {"Pxy": (1, 0), "Pxz": (2, 0), "Pyz": (2, 1)}
    shears = {name: frame.cell[place] / sides[place[0]] for name, place in tilts.items()}
    name = max(shears, key=lambda one: abs(shears[one]))
    if abs(shears[name]) > _LEAST_STRAIN:
        found["C44"] = float(-values[name] / shears[name] * _GPA_PER_BAR)
    long, short = int(sides.argmax()), int(sides.argmin())
    if (strain := np.log(sides[long] / sides[short])) > _LEAST_STRAIN:
        pressures = [values[one] for one in ("Pxx", "Pyy", "Pzz")]
        found["C11-C12"] = float((pressures[short] - pressures[long]) / strain * _GPA_PER_BAR)
    return found
