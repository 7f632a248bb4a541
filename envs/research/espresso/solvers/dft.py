"""Compile our plane-wave code, and call it."""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from ctypes import POINTER, c_float, c_int, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..inside import pw
from ..inside.pw import Array, Label
from . import pseudo

FILES = "scf.c", "algebra.c", "cell.c", "basis.c", "states.c", "forces.c"  # they go where this goes
# Compiling is paid for too, so the passes that cost most and gain least are off.
_COMPILE = """gcc-12 -shared -fPIC -O2 -march=native -ffast-math -fno-strict-aliasing
-ftree-vectorize --param=vect-epilogues-nomask=0 -fno-inline-functions
-fno-inline-functions-called-once -fno-ipa-cp -fno-schedule-insns2 -fno-gcse -fno-tree-pre"""
_BOHR = 0.529177210903  # Å
_KBAR = 147105.08  # in a Ry/bohr³
_MAX_ATOMS = 4
_NEIGHBOURS = np.array([*itertools.product((-1, 0, 1), repeat=3)], float)


class Fidelity(NamedTuple):
    """What a calculation spends its time on."""

    low: float  # Ry: plane waves up to this energy are in the small basis
    least: float  # the share of a state below which an atom's tail is left out of that basis
    steps: tuple[int, ...]  # of the states, in each iteration of the density
    polish: bool = True  # whether to end with a step in the reference's basis
    dual: float = 2.25  # the cutoff of the density, over that of the states


class _Element(ctypes.Structure):
    _fields_ = (
        *[(name, c_float) for name in ("charge", "average")],
        ("strengths", c_float * 2),
        *[(name, c_int) for name in ("channels", "tails")],
        ("momenta", c_int * 16),
        *[(name, POINTER(c_float)) for name in ("tables", "learned")],
    )


class _Job(ctypes.Structure):
    _fields_ = (
        *[(name, c_float * 9) for name in ("cell", "reciprocal")],
        ("positions", c_float * (3 * _MAX_ATOMS)),
        *[(name, c_float) for name in ("volume", "smearing", "low", "cutoff", "field_cutoff")],
        *[(name, c_int) for name in ("atoms", "bands", "points", "iterations")],
        ("steps", c_int * 16),
        ("polish", c_int),
        ("elements", POINTER(_Element) * _MAX_ATOMS),
        ("k", c_void_p),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name(FILES[0]), f"{folder}/scf.so"
        subprocess.run([*_COMPILE.split(), source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)


@functools.cache
def _learned(symbol: str) -> Any:
    return (c_float * 48)()


@functools.cache
def _element(symbol: str, low: float, cutoff: float, least: float) -> Any:
    one = pseudo.element(symbol)
    momenta, tails = zip(*pseudo.tails(symbol, low, cutoff, least), strict=True)
    tables = np.ctypeslib.as_ctypes(np.array([*one.tables, *tails], "f4").ravel())
    counts = len(one.strengths), len(tails)
    given = one.charge, one.average, (*one.strengths,), *counts, momenta, tables, _learned(symbol)
    return ctypes.pointer(_Element(*given))


@functools.cache
def _mesh(divisions: Sequence[int]) -> tuple[Array, Array]:
    """The reference's k-points in crystal coordinates, and weights. Each is its opposite too."""
    points = (np.indices(divisions).reshape(3, -1).T + 0.5) / np.array(divisions)
    weights = np.full((len(points) + 1) // 2, 2 / len(points))
    weights[-1] /= 1 + len(points) % 2  # the middle point is its own opposite
    return (points - points.round())[: len(weights)], weights


def _points(divisions: Sequence[int], reciprocal: Array) -> Any:
    """Rows of k and its weight. Each k is as short as it can be, for the sake of the tails."""
    points, weights = _mesh(tuple(divisions))
    k, shifts = points @ reciprocal, _NEIGHBOURS @ reciprocal
    k += shifts[(2 * k @ shifts.T + (shifts * shifts).sum(1)).argmin(1)]
    return np.column_stack([k, weights]).astype("f4")[(k * k).sum(1).argsort()]


def prepare(symbols: Iterable[str]) -> None:
    """Compile the code and read the pseudopotentials now, and not in the first call of `label`."""
    _library()
    for symbol in symbols:
        pseudo.element(symbol)


def label(structure: pw.Structure, cutoff: float, spacing: float, fidelity: Fidelity) -> Label:
    """The forces and stress of up to 4 atoms. The reference's cutoff is at most 32 Ry."""
    symbols, cell = structure["symbols"], np.array(structure["cell"]) / _BOHR
    reciprocal = 2 * np.pi * np.linalg.inv(cell).T
    k = _points(pw.mesh(structure["cell"], spacing), reciprocal)
    positions = np.array(structure["positions"]) / _BOHR
    job = _Job(
        *((*one.ravel().tolist(),) for one in (cell, reciprocal, positions)),
        *(abs(np.linalg.det(cell)), pw.SMEARING, fidelity.low, cutoff, fidelity.dual * cutoff),
        *(len(symbols), pw.bands(structure, 3), len(k), len(fidelity.steps), fidelity.steps),
        fidelity.polish,
        tuple(_element(one, fidelity.low, cutoff, fidelity.least) for one in symbols),
        k.ctypes.data,
    )
    out = np.zeros((_MAX_ATOMS + 3, 3))
    _library().label(ctypes.byref(job), c_void_p(out.ctypes.data))
    if not np.isfinite(out).all():  # so that one failure does not spoil the cells that follow
        for one in symbols:
            _learned(one)[:] = [0] * len(_learned(one))
    forces = out[: len(symbols)]
    return Label(forces - forces.mean(0), out[_MAX_ATOMS:] * _KBAR)
