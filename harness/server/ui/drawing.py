"""A structure as a picture in SVG, and as the data of a model that the browser can turn."""

import colorsys
import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.server.ui import formats, geometry
from harness.server.ui.pages import templates

WIDTH, HEIGHT = 400, 320
_MARGIN, _LINE, _CAPTION_CHARACTERS = 14, 19, 44
_KEYS_PER_ROW, _MAX_KEYS = 8, 24
_LEAST_CONTRAST = 0.5
_HUES = (0, 30, 60, 90, 150, 180, 240, 360), (0, 40, 80, 115, 135, 175, 240, 360)
_SPARE_COLOURS = [
    *(colorsys.hsv_to_rgb(hue / 360, 1, 0.95) for hue in (0, 30, 58, 120, 180, 215, 250, 285, 322)),
    *((grey, grey, grey) for grey in (0.1, 0.55, 1.0)),
]


def picture(found: dict[str, Any], along: str = "") -> str:
    """What atoms.py read, seen along a, b or c, or else obliquely. A problem gives a message."""
    template = templates().get_template("structure.html")
    if "problem" in found:
        return template.render(found, width=WIDTH, height=HEIGHT)
    keys = list(found["elements"])[:_MAX_KEYS]
    per_row = math.ceil(len(keys) / math.ceil(len(keys) / _KEYS_PER_ROW))
    legend = [keys[start : start + per_row] for start in range(0, len(keys), per_row)]
    title, *notes = caption(found)
    if len(keys) < len(found["elements"]):
        notes.append(f"The key has {len(keys)} of {len(found['elements'])} elements.")
    titles = textwrap.wrap(title, _CAPTION_CHARACTERS, max_lines=3, placeholder="…")
    top = HEIGHT - _LINE * (len(legend) + len(titles) + len(notes)) - 5
    shapes, scale = _shapes(found, along, np.array([WIDTH, top]))
    texts = {"legend": legend, "titles": titles, "notes": notes, "top": top, "line": _LINE}
    marks = {"shapes": shapes, "scale": scale, "colours": _colours(found)}
    return template.render(texts | marks, width=WIDTH, height=HEIGHT)


def model(found: dict[str, Any]) -> dict[str, Any]:
    """For static/structure.js: the picture's scene, with x toward the viewer and z up."""
    if "problem" in found:
        return found
    scene, turn = geometry.arrange(found), geometry.camera(found, "")[[2, 0, 1]]
    points = (scene.points @ turn.T).round(3)
    return {
        "caption": caption(found),
        "colours": _colours(found),
        "atoms": [
            {"at": point, "radius": radius, "shares": found["shares"][site]}
            for site, point, radius in zip(
                scene.sites, points.tolist(), scene.radii.round(3).tolist(), strict=True
            )
        ],
        "bonds": [points[list(pair)].tolist() for pair in scene.bonds],
        "edges": (scene.edges @ turn.T).round(3).tolist(),
    }


def caption(found: dict[str, Any]) -> list[str]:
    """The formula with the number of sites, and then the cell."""
    sites = found["shares"]
    shared = sum(len(site) > 1 for site in sites)
    lacking = sum(sum(site.values()) < 0.995 for site in sites)
    counts = [formats.count(len(sites), "site" if shared or lacking else "atom")]
    counts += [f"{n:,} {how}" for n, how in [(shared, "shared"), (lacking, "partly empty")] if n]
    return [f"{found['formula']} · {', '.join(counts)}", _lattice(found)]


def _colours(found: dict[str, Any]) -> dict[str, Sequence[float]]:
    """Each element's usual one, unless an earlier element looks alike, as many metals do."""
    chosen: dict[str, Sequence[float]] = {}

    def contrast(colour: Sequence[float]) -> float:
        return min((math.dist(_look(colour), _look(one)) for one in chosen.values()), default=2)

    for symbol, element in found["elements"].items():
        if contrast(element["colour"]) >= _LEAST_CONTRAST:
            chosen[symbol] = element["colour"]
    for symbol in found["elements"]:
        if symbol not in chosen:
            chosen[symbol] = max(_SPARE_COLOURS, key=contrast)
    return {symbol: chosen[symbol] for symbol in found["elements"]}


def _look(colour: Sequence[float]) -> tuple[float, float, float]:
    """A place on a colour wheel. Shading hides how light a hue is, and all greens look close."""
    hue, saturation, value = colorsys.rgb_to_hsv(*colour)
    angle = math.radians(np.interp(360 * hue, *_HUES))
    strength = min(1, 1.5 * saturation)
    return strength * math.cos(angle), strength * math.sin(angle), 1.3 * value * (1 - strength)


def _lattice(found: dict[str, Any]) -> str:
    if not found["cell"]:
        return "no cell"
    vectors = np.array(found["cell"])[found["periodic"]]
    lengths = np.linalg.norm(vectors, axis=1)
    pairs = reversed(list(itertools.combinations(vectors / lengths[:, None], 2)))
    angles = " ".join(
        f"{round(math.degrees(math.acos(np.clip(a @ b, -1, 1))), 1):g}°" for a, b in pairs
    )
    sides = " \N{MULTIPLICATION SIGN} ".join(f"{length:.3f}" for length in lengths)
    kind = f"periodic in {len(vectors)}D" if len(vectors) < 3 else ""
    return ", ".join(filter(None, [f"{sides} Å", angles, kind]))


def _shapes(found: dict[str, Any], along: str, room: Any) -> tuple[list[Any], float]:
    """(depth, kind, where) from back to front, and the pixels to an Å."""
    scene, turn = geometry.arrange(found), geometry.camera(found, along)
    points, edges, radii = scene.points @ turn.T, scene.edges @ turn.T, scene.radii
    outline = np.vstack([points + radii[:, None], points - radii[:, None], *edges])[:, :2]
    low, high = outline.min(0), outline.max(0)
    scale = float(min(*((room - 2 * _MARGIN) / (high - low)), 60))

    def place(point: Any) -> list[float]:
        return list(((point[:2] - (low + high) / 2) * scale * (1, -1) + room / 2).round(1).tolist())

    shapes: list[Any] = []
    for site, point, radius in zip(scene.sites, points, radii, strict=True):
        disc, shares = [*place(point), round(max(radius * scale, 0.6), 1)], found["shares"][site]
        if len(shares) == 1 and max(shares.values()) >= 0.995:
            shapes.append((point[2], "atom", [*disc, found["symbols"][site]]))
        else:
            shapes.append((point[2], "shared", [*disc, _sectors(shares, *disc)]))
    for i, j in scene.bonds:
        way = (points[j] - points[i]) / np.linalg.norm(points[j] - points[i])
        ends = points[i] + 0.9 * radii[i] * way, points[j] - 0.9 * radii[j] * way
        depth = min(ends[0][2], ends[1][2]) - 1e-3
        shapes.append((depth, "bond", [*place(ends[0]), *place(ends[1])]))
    shapes += [(min(a[2], b[2]) - 2e-3, "edge", [*place(a), *place(b)]) for a, b in edges]
    return sorted(shapes, key=lambda shape: shape[0]), scale


def _sectors(shares: dict[str, float], x: float, y: float, radius: float) -> list[tuple[str, str]]:
    """Each element's slice of a disc, as an SVG path. What is left over stays empty."""

    def rim(turns: float) -> str:
        angle = 2 * math.pi * turns
        return f"{x + radius * math.sin(angle):.1f} {y - radius * math.cos(angle):.1f}"

    whole, start, found = max(sum(shares.values()), 1), 0.0, []
    for symbol, share in shares.items():
        end, arc = start + share / whole, f"A{radius} {radius} 0 0 1 "
        found.append(
            (symbol, f"M{x} {y}L{rim(start)}{arc}{rim((start + end) / 2)}{arc}{rim(end)}Z")
        )
        start = end
    return found
