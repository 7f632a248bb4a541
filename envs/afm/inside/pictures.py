"""Frames as PNG files. Matplotlib would read its settings, and so code, from the agent's folder."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .physics import Array

_SIDE, _TITLE, _GAP = 256, 30, 8
_TRACES = ("#1f5fbf", "#d94801")


def _titled(title: str, low: float, high: float, unit: str) -> Any:
    panel = Image.new("RGB", (_SIDE, _SIDE + _TITLE), "white")
    ImageDraw.Draw(panel).text(
        (2, 1), f"{title}\n{low:.4g} to {high:.4g} {unit}", "black", spacing=2
    )
    return panel


def map_of(values: Array, title: str, unit: str = "nm") -> Any:
    """From black through red to white, with y upwards. A speck does not set the scale."""
    low, high = np.percentile(values, [0.5, 99.5])
    share = (values[::-1, :, None] - low) / max(high - low, 1e-12)
    colours = (np.clip(2 * share - [0, 0.5, 1], 0, 1) * 255).astype(np.uint8)
    panel = _titled(title, low, high, unit)
    panel.paste(Image.fromarray(colours).resize((_SIDE, _SIDE), Image.NEAREST), (0, _TITLE))
    return panel


def profile_of(lines: Array, title: str, unit: str = "nm") -> Any:
    """One line's two directions."""
    low, high = lines.min(), lines.max()
    panel = _titled(f"{title}: forward blue, backward orange", low, high, unit)
    x = np.linspace(0, _SIDE - 1, lines.shape[1])
    for line, colour in zip(lines, _TRACES, strict=True):
        y = _TITLE + (_SIDE - 1) * (high - line) / max(high - low, 1e-12)
        ImageDraw.Draw(panel).line(list(zip(x.tolist(), y.tolist(), strict=True)), colour)
    return panel


def png(panels: Sequence[Any]) -> bytes:
    """The panels side by side, as a PNG file."""
    picture = Image.new("RGB", (len(panels) * (_SIDE + _GAP) - _GAP, _SIDE + _TITLE), "white")
    for index, panel in enumerate(panels):
        picture.paste(panel, (index * (_SIDE + _GAP), 0))
    picture.quantize(256, Image.FASTOCTREE).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
