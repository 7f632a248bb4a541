"""Structures as RDKit sees them: reading, comparing and counting."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

MAX_SMILES = 300
MAX_ATOMS = 60

# {name: SMARTS}. The hint of level 1.
GROUPS = {
    "acid chloride": "[CX3](=O)Cl",
    "alcohol": "[CX4][OX2H]",
    "aldehyde": "[#6][CX3H1]=O",
    "alkene": "C=C",
    "alkyne": "C#C",
    "amide, urea or carbamate": "[CX3](=O)[NX3]",
    "amine": "[NX3;!$(N[!#6]);!$(NC=[O,S,N])]",
    "aromatic ring with a heteroatom": "[a;!c]",
    "benzene ring": "c1ccccc1",
    "carboxylic acid": "[CX3](=O)[OX2H]",
    "ester": "[CX3;!$(C[#7])](=O)[OX2][#6]",
    "ether or acetal": "[OX2;!$(OC=O)]([#6])[#6]",
    "chlorine on an aromatic ring": "cCl",
    "chlorine on a saturated carbon": "[CX4]Cl",
    "imine, oxime or hydrazone": "C=[NX2;!$(N=C=*)]",
    "ketone": "[#6][CX3](=O)[#6]",
    "nitrile": "C#N",
    "nitro": "[NX3+](=O)[O-]",
    "phenol": "c[OX2H]",
    "ring that is not aromatic": "[A;R]",
    "sulfonyl": "[SX4](=O)=O",
    "thiol or sulfide": "[SX2][#6]",
}


def read(smiles: str) -> Any:
    """One molecule without its stereochemistry, or ValueError. The message quotes nothing."""
    from rdkit import Chem, rdBase

    # RDKit would take whatever follows a space for a name, and so the first of several guesses.
    if len(smiles) > MAX_SMILES or not re.fullmatch(r"[A-Za-z0-9()\[\]=#+\-@/\\%.:]+", smiles):
        raise ValueError(f"it must be one SMILES alone, of at most {MAX_SMILES} characters")
    molecule = None
    with rdBase.BlockLogs(), contextlib.suppress(RuntimeError):  # as for an element that is none
        molecule = Chem.MolFromSmiles(smiles)
    if molecule is None:
        raise ValueError("it is not valid SMILES: check the brackets, rings and valences")
    if len(Chem.GetMolFrags(molecule)) > 1:
        raise ValueError("it is a mixture, not one molecule")
    if any(atom.GetIsotope() for atom in molecule.GetAtoms()):
        raise ValueError("it has an isotope label")
    Chem.RemoveStereochemistry(molecule)
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(0)
    with rdBase.BlockLogs():
        molecule = Chem.RemoveHs(molecule)  # one that marked a double bond's geometry has stayed
    if molecule.GetNumAtoms() > MAX_ATOMS:
        raise ValueError(f"it has over {MAX_ATOMS} heavy atoms")
    return molecule


def composition(molecule: Any) -> Counter[str]:
    """How many atoms of each element it has, with its implicit hydrogens."""
    counts = Counter(atom.GetSymbol() for atom in molecule.GetAtoms())
    return counts + Counter(H=sum(atom.GetTotalNumHs() for atom in molecule.GetAtoms()))


def same(one: Any, other: Any) -> bool:
    """By standard InChI, for which a proton that moves between heteroatoms changes nothing."""
    from rdkit.Chem import rdinchi

    if composition(one) != composition(other):
        return False
    first, second = rdinchi.MolToInchi(one)[0], rdinchi.MolToInchi(other)[0]
    return bool(first) and first == second


def groups(molecule: Any) -> list[str]:
    """The names of those GROUPS that it contains."""
    from rdkit import Chem

    return [
        name
        for name, smarts in GROUPS.items()
        if molecule.HasSubstructMatch(Chem.MolFromSmarts(smarts))
    ]


def _classes(molecule: Any, atoms: Sequence[Any]) -> int:
    from rdkit import Chem

    ranks = Chem.CanonicalRankAtoms(molecule, breakTies=False, includeChirality=False)
    return len({ranks[atom.GetIdx()] for atom in atoms})


def _carbons(molecule: Any) -> list[Any]:
    return [atom for atom in molecule.GetAtoms() if atom.GetSymbol() == "C"]


def carbon_environments(molecule: Any) -> int:
    """How many sets of equivalent carbons it has."""
    return _classes(molecule, _carbons(molecule))


def proton_environments(molecule: Any) -> int:
    """How many sets of equivalent atoms carry hydrogen."""
    return _classes(molecule, [atom for atom in molecule.GetAtoms() if atom.GetTotalNumHs()])


def hydrogens(molecule: Any) -> dict[str, int]:
    """How many of its carbons carry three, two, one and no hydrogens."""
    counts = Counter(atom.GetTotalNumHs() for atom in _carbons(molecule))
    return {"CH3": counts[3], "CH2": counts[2], "CH": counts[1], "C": counts[0]}


def carbon_kinds(molecule: Any) -> dict[str, int]:
    """How many of its carbons are carbonyl, aromatic, otherwise unsaturated, and saturated."""
    counts = dict.fromkeys(("carbonyl", "aromatic", "unsaturated", "saturated"), 0)
    for atom in _carbons(molecule):
        doubles = [one for one in atom.GetBonds() if one.GetBondTypeAsDouble() == 2]
        if any(one.GetOtherAtom(atom).GetSymbol() == "O" for one in doubles):
            counts["carbonyl"] += 1
        elif atom.GetIsAromatic():
            counts["aromatic"] += 1
        else:
            counts["saturated" if atom.GetTotalDegree() == 4 else "unsaturated"] += 1
    return counts


def fit(molecule: Any, fragments: Sequence[Any]) -> bool:
    """Whether all the fragments lie in the molecule at once, with no atom in two of them."""
    places = [molecule.GetSubstructMatches(fragment) for fragment in fragments]
    return any(
        len(set().union(*chosen)) == sum(map(len, chosen)) for chosen in itertools.product(*places)
    )
