"""Powder patterns, from a crystal to counts in the detector's bins. None of this is secret."""

import itertools

import numpy as np

from .section import Array

WAVELENGTH = 1.5406  # Å
FIRST, LAST, STEP = 20, 70, 0.25  # 2θ, in degrees
ANGLES = np.arange(FIRST + STEP / 2, LAST, STEP)  # the bins' centres
_LORENTZIAN = 0.3
_INDICES = np.array([one for one in itertools.product(range(-6, 7), repeat=3) if any(one)])


def reflections(cell: Array, positions: Array, electrons: Array, damping: float) -> Array:
    """Rows of 2θ and relative area, for a cell (rows, each under 9 Å) of atoms at fractional
    `positions`. Their scattering falls as exp(-`damping` (sin θ / λ)²)."""
    sines = np.linalg.norm(_INDICES @ np.linalg.inv(cell).T, axis=1) * WAVELENGTH / 2
    seen = abs(np.degrees(2 * np.arcsin(np.minimum(sines, 1))) - (FIRST + LAST) / 2) < 27
    factors = np.exp(2j * np.pi * _INDICES[seen] @ positions.T) @ electrons
    sines, line = np.unique(sines[seen].round(9), return_inverse=True)
    theta = np.arcsin(sines)
    areas = np.bincount(line, abs(factors) ** 2) * np.exp(-2 * damping * (sines / WAVELENGTH) ** 2)
    areas *= (1 + np.cos(2 * theta) ** 2) / (sines**2 * np.cos(theta))
    return np.asarray(np.c_[np.degrees(2 * theta), areas][areas > 0.005 * areas.max()])


def pattern(peaks: Array, width: float, strains: Array) -> Array:
    """[strain, bin]: the peaks as pseudo-Voigts, with every spacing stretched by 1 + strain."""
    theta = np.arcsin(np.sin(np.radians(peaks[:, 0] / 2)) / (1 + strains[:, None]))[..., None]
    full = width / np.cos(theta)
    away = (2 * (ANGLES - np.degrees(2 * theta)) / full) ** 2
    gaussian = np.sqrt(np.pi * np.log(2)) * np.exp2(-np.minimum(away, 60))
    shape = _LORENTZIAN / (1 + away) + (1 - _LORENTZIAN) * gaussian
    return np.asarray(peaks[:, 1] @ (shape * (2 * STEP / np.pi / full)))


def exposure(seconds: float, angles: list[int]) -> Array:
    """[bin]: the length of a full scan that would dwell as long on each; 0 outside `angles`."""
    low, high = angles
    return np.asarray(((low < ANGLES) & (high > ANGLES)) * seconds * (LAST - FIRST) / (high - low))
