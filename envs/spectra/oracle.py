"""The oracles, and plausible mistakes.

The first four steps are read from the spectra alone. For the others the oracle knows the molecule,
and holds it against the tools before it answers.
"""

import json
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .inside import masses

if TYPE_CHECKING:
    from harness import Env

Answer = Callable[["Env"], Any]

_SCRIPT = """import json, sys
from rdkit import Chem
molecule = Chem.MolFromSmiles(Chem.CanonSmiles(sys.argv[1], useChiral=0))
def count(**patterns):
    find = lambda one: molecule.GetSubstructMatches(Chem.MolFromSmarts(one))
    return json.dumps({{name: len(find(one)) for name, one in patterns.items()}})
def isomers():  # one end of a single bond moves to another carbon
    for atom, old in molecule.GetSubstructMatches(Chem.MolFromSmarts("*-[#6]"), uniquify=False):
        for (new,) in molecule.GetSubstructMatches(Chem.MolFromSmarts("[#6;!H0]")):
            if new != atom and not molecule.GetBondBetweenAtoms(atom, new):
                edited = Chem.RWMol(molecule)
                edited.RemoveBond(atom, old)
                edited.AddBond(atom, new, Chem.BondType.SINGLE)
                Chem.SanitizeMol(edited)
                if "." not in (text := Chem.MolToSmiles(edited)):
                    yield text
print({})"""
_HYDROGENS = "count(CH3='[#6H3]', CH2='[#6H2]', CH='[#6H1]', C='[#6H0]')"
_KINDS = (
    "count(carbonyl='[$([#6]=O)]', aromatic='[c;!$(c=O)]', "
    "unsaturated='[C;!X4;!$(C=O)]', saturated='[CX4]')"
)
_ISOMER = "next(one for one in isomers() if one != Chem.MolToSmiles(molecule))"


def _use(env: "Env", tool: str, **arguments: Any) -> str:
    return env.step({"tool": tool, "args": arguments})[0]


def _rows(env: "Env", tool: str, **arguments: Any) -> list[list[str]]:
    """A tool's table, below its note and its heading."""
    return [line.split("  ") for line in _use(env, tool, **arguments).splitlines()[2:]]


def _heights(peaks: list[list[str]]) -> list[float]:
    """Of M+1 to M+4, beside M."""
    heights = [float(height) / float(peaks[0][1]) for _, height in peaks[1:]]
    return [*heights, 0, 0, 0, 0][:4]


def _formula(env: "Env") -> str:
    peaks, lines = _rows(env, "mass_spectrum"), len(_rows(env, "carbon_nmr"))
    hydrogens = sum(int(integral[:-1]) for _, integral, _ in _rows(env, "proton_nmr"))

    def misfit(formula: str) -> float:
        computed = _heights(_rows(env, "isotope_pattern", formula=formula))
        return sum(abs(a - b) for a, b in zip(_heights(peaks), computed, strict=True))

    fitting = [
        formula
        for formula, _ in _rows(env, "find_formulas", mz=float(peaks[0][0]), ppm=3)
        if (counts := masses.read_formula(formula))["H"] == hydrogens and counts["C"] >= lines
    ]
    return min(fitting, key=misfit, default="")


def _earlier_formula(env: "Env") -> str:
    given = [answer for task, answer in env.trajectory.inputs.items() if task.endswith("-formula")]
    return given[0] if given and given[0] else _formula(env)


def _unsaturation(env: "Env") -> int:
    return int(masses.unsaturation(masses.read_formula(_earlier_formula(env))))


def _proton_environments(env: "Env") -> int:
    peaks = _rows(env, "hsqc")
    elsewhere = {row[0] for row in _rows(env, "proton_nmr")} - {row[1] for row in peaks}
    return len({row[0] for row in peaks}) + len(elsewhere)


def _known(env: "Env") -> str:
    """The hidden molecule, if the tools bear it out."""
    smiles = env.task.secret.reference["smiles"]
    described = json.loads(_use(env, "describe_structure", candidate=smiles))
    predicted = _use(env, "predict_shifts", candidate=smiles).count(" | C")
    agrees = described["formula"] == _formula(env) and predicted == len(_rows(env, "carbon_nmr"))
    return described["smiles"] if agrees else ""


def _python(env: "Env", expression: str) -> str:
    arguments = shlex.join([_SCRIPT.format(expression), env.task.secret.reference["smiles"]])
    return _use(env, "bash", command=f"python3 -c {arguments}").strip()


def _structure(env: "Env") -> str:
    return _known(env) if _rows(env, "infrared") and _rows(env, "hsqc") else ""


def _shifted(counts: str, source: str, target: str) -> dict[str, int]:
    """One carbon is miscounted."""
    found: dict[str, int] = json.loads(counts)
    return found | {source: found[source] - 1, target: found[target] + 1}


def _isomer(env: "Env") -> str:
    return _python(env, _ISOMER)


RIGHT: dict[str, Answer] = {
    "formula": _formula,
    "unsaturation": _unsaturation,
    "carbon_environments": lambda env: len(_rows(env, "carbon_nmr")),
    "proton_environments": _proton_environments,
    "hydrogens": lambda env: _python(env, _HYDROGENS),
    "carbon_kinds": lambda env: _python(env, _KINDS),
    "fragments": lambda env: [_known(env)],
    "structure": _structure,
}
WRONG: dict[str, dict[str, Answer]] = {
    "formula": {"the_protonated_ion": lambda env: _formula(env) + "H"},
    "unsaturation": {"one_ring_missed": lambda env: _unsaturation(env) - 1},
    "carbon_environments": {"a_solvent_line": lambda env: len(_rows(env, "carbon_nmr")) + 1},
    "proton_environments": {"a_water_line": lambda env: _proton_environments(env) + 1},
    "hydrogens": {"a_ch_for_a_ch3": lambda env: _shifted(_python(env, _HYDROGENS), "CH", "CH3")},
    "carbon_kinds": {
        "an_alkene_for_a_ring": lambda env: _shifted(
            _python(env, _KINDS), "aromatic", "unsaturated"
        )
    },
    "fragments": {
        "single_atoms": lambda env: ["C", "C", "C"],
        "too_little": lambda env: ["CCC"],
        "the_same_atoms_twice": lambda env: [_known(env)] * 2,
    },
    "structure": {
        "an_isomer": _isomer,
        "a_hedge": lambda env: f"{_known(env)} or {_isomer(env)}",
        "a_mixture": lambda env: f"{_known(env)}.{_isomer(env)}",
    },
}


def play(answer: Answer, env: "Env") -> None:
    """Submit what `answer` finds, as JSON unless it is text."""
    value = answer(env)
    _use(env, "submit", answer=value if isinstance(value, str) else json.dumps(value))
