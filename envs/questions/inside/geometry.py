"""Verifiers of bonds, angles and layers, in angstroms. Every periodic image counts."""

from __future__ import annotations

import itertools
import math

from ...common.inside.errors import Unreadable
from .common import judged, within
from .structures import periodic, read, spacings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from harness import Submission

    from .common import Result

    Axis = Literal["x", "y", "z", "a", "b", "c"]

_MAX_PAIRS = 5_000_000


def _holding(structure: Any, symbol: str | None) -> Any:
    """For each site, whether that element is on it."""
    import numpy

    return numpy.array([symbol in (None, *(one.symbol for one in s.species)) for s in structure])


def _pairs(structure: Any, cutoff: float, a: str | None = None, b: str | None = None) -> Any:
    """From each `a` to each `b` strictly inside the cutoff: the first's index, and the vector."""
    import numpy

    places = structure.cart_coords
    density = len(structure) / structure.volume if periodic(structure) else 0
    if len(structure) * (4.2 * cutoff**3 * density or len(structure)) > _MAX_PAIRS:
        raise Unreadable("the structure has too many pairs of atoms to check")
    if periodic(structure):
        first, second, images, _ = structure.get_neighbor_list(cutoff, exclude_self=False)
        vectors = places[second] + images @ structure.lattice.matrix - places[first]
    else:
        first, second = numpy.indices((len(places),) * 2).reshape(2, -1)
        vectors = places[second] - places[first]
    lengths = numpy.linalg.norm(vectors, axis=1)
    kept = (lengths < cutoff - 1e-9) & ((first != second) | (lengths > 1e-6))
    kept &= _holding(structure, a)[first] & _holding(structure, b)[second]
    return first[kept], vectors[kept]


def _average(
    values: list[float], what: str, expected: float, tolerance: float, spread: float
) -> Result:
    """The mean is within `tolerance`, and no single value is off by more than `spread`."""
    if not values:
        return False, f"there is no such {what}", None
    mean, low, high = round(sum(values) / len(values), 8), min(values), max(values)
    passed = within(mean, expected, tolerance) and max(expected - low, high - expected) <= spread
    return judged(passed, f"the {what}", {"mean": mean, "least": low, "most": high}, expected)


def struct_file_min_interatomic_distance(
    submission: Submission, *, filename: str = "*.cif", min_distance_a: float, tolerance: float = 0
) -> Result:
    """No two atoms are closer than `min_distance_a`."""
    structure = read(submission, filename)
    if len(structure) < 2:
        return False, f"{filename} has one atom", None
    close = [math.hypot(*vector) for vector in _pairs(structure, min_distance_a - tolerance)[1]]
    return judged(not close, "the least distance", min(close, default=None), min_distance_a)


def struct_file_bond_count(
    submission: Submission,
    *,
    filename: str = "*.cif",
    element_a: str,
    element_b: str,
    cutoff_a: float = 2.0,
    expected_count: float,
    tolerance: float = 0,
) -> Result:
    """The cell has this many pairs of the two elements within the cutoff."""
    ends = len(_pairs(read(submission, filename), cutoff_a, element_a, element_b)[0])
    found = ends // 2 if element_a == element_b else ends
    passed = within(found, expected_count, tolerance)
    return judged(passed, "the number of bonds", found, expected_count)


def struct_file_bond_length(
    submission: Submission,
    *,
    filename: str = "*.cif",
    element_a: str,
    element_b: str,
    cutoff_a: float = 3.0,
    expected: float,
    tolerance: float = 0,
    spread: float | None = None,
) -> Result:
    """The bonds have this mean length, and none is further than `spread` from it."""
    vectors = _pairs(read(submission, filename), cutoff_a, element_a, element_b)[1]
    spread = max(3 * tolerance, 0.1) if spread is None else spread
    return _average([math.hypot(*v) for v in vectors], "bond length", expected, tolerance, spread)


def struct_file_bond_angle(
    submission: Submission,
    *,
    filename: str = "*.cif",
    triplet: tuple[str, str, str],
    expected_deg: float,
    tolerance_deg: float | None = None,
    tolerance: float = 5,
    cutoff_a: float = 3.0,
    spread: float | None = None,
) -> Result:
    """The angles at the triplet's middle element have this mean, in degrees."""
    structure, angles = read(submission, filename), []
    arms: list[dict[int, list[list[float]]]] = [{}, {}]
    for own, end in zip(arms, triplet[::2], strict=True):
        for vertex, vector in zip(*_pairs(structure, cutoff_a, triplet[1], end), strict=True):
            own.setdefault(vertex, []).append(vector.tolist())
    for vertex, vectors in arms[0].items():
        for u, v in itertools.product(vectors, arms[1].get(vertex, ())):
            if u != v and (size := math.hypot(*u) * math.hypot(*v)):
                cosine = sum(x * y for x, y in zip(u, v, strict=True)) / size
                angles.append(math.degrees(math.acos(max(-1, min(1, cosine)))))
    tolerance = tolerance if tolerance_deg is None else tolerance_deg
    spread = max(3 * tolerance, 5) if spread is None else spread
    return _average(angles, "bond angle", expected_deg, tolerance, spread)


def struct_file_coordination(
    submission: Submission,
    *,
    filename: str = "*.cif",
    center_element: str,
    expected: float,
    cutoff_a: float = 2.5,
    tolerance: float = 0,
    spread: float | None = None,
) -> Result:
    """The element's atoms have this mean number of neighbours within the cutoff."""
    import numpy

    structure = read(submission, filename)
    counts = numpy.bincount(_pairs(structure, cutoff_a)[0], minlength=len(structure))
    # A mean such as 5.5 can only come from sites that differ.
    spread = 3 * tolerance + (expected != round(expected)) if spread is None else spread
    own = counts[_holding(structure, center_element)].tolist()
    return _average(own, "coordination", expected, tolerance, spread)


def _heights(structure: Any, axis: str) -> list[float]:
    """Along the normal to the cell's other two vectors, with a slab that wraps made whole."""
    index = "xyzabc".index(axis) % 3
    if not periodic(structure):
        return list(structure.cart_coords[:, index])
    fractions = structure.frac_coords[:, index] % 1
    levels = sorted(fractions)
    gaps = [(high - low, high) for low, high in itertools.pairwise(levels)]
    # In a bulk cell the gaps are alike, and then the cell's own face is the one.
    bottom = max([(1.01 * (1 + levels[0] - levels[-1]), levels[0]), *gaps])[1]
    return list((fractions - bottom) % 1 * spacings(structure)[index])


def struct_file_layer_count(
    submission: Submission,
    *,
    filename: str = "*.cif",
    expected: float,
    tolerance: float = 0,
    axis: Axis = "z",
    layer_tol_a: float | None = None,
    gap_threshold_a: float = 0.25,
    element: str | None = None,
) -> Result:
    """The atoms, or those of `element`, lie in this many layers along the axis."""
    structure, found, floor = read(submission, filename), 0, -math.inf
    for height in sorted(
        itertools.compress(_heights(structure, axis), _holding(structure, element))
    ):
        if height - floor > (gap_threshold_a if layer_tol_a is None else layer_tol_a):
            found, floor = found + 1, height
    return judged(within(found, expected, tolerance), "the number of layers", found, expected)


def struct_file_surface_termination(
    submission: Submission,
    *,
    filename: str = "*.cif",
    element: str,
    axis: Axis = "z",
    side: Literal["top", "bottom", "both"] = "top",
    layer_tol_a: float = 0.5,
) -> Result:
    """The outermost layer on that side has an atom of the element."""
    structure = read(submission, filename)
    heights = _heights(structure, axis)
    own = list(itertools.compress(heights, _holding(structure, element)))
    edges = {"top": max(heights), "bottom": min(heights)}
    found = [name for name, edge in edges.items() if any(abs(h - edge) <= layer_tol_a for h in own)]
    return judged(len(found) == 2 or side in found, "the termination", found, f"{element}, {side}")
