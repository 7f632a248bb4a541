"""What is measured on a frame."""

import numpy as np

from .physics import Array, Frame, plane


def levelled(heights: Array, method: str) -> Array:
    """Less the mean (`none`), a plane, or each line's own straight `line` or `parabola`."""
    if method in ("none", "plane"):
        return heights - (plane(heights) if method == "plane" else heights.mean())
    terms = np.vander(np.linspace(-1, 1, heights.shape[1]), {"line": 2, "parabola": 3}[method])
    return np.asarray(heights - (terms @ np.linalg.lstsq(terms, heights.T, rcond=None)[0]).T)


def roughness(heights: Array, method: str = "line") -> dict[str, float]:
    """Rq and Ra in nm, after levelling by `method`."""
    flat = levelled(heights, method)
    return {"rq_nm": float(flat.std()), "ra_nm": float(np.abs(flat).mean())}


def tracking_error(frame: Frame) -> float:
    """Large for a loop that lags or rings. A lightly loaded tip that flies off a step is hardly
    deflected, and shows only in the gap between the two directions."""
    gap = (frame.height_nm[0] - frame.height_nm[1]) / 2
    missed = float(np.sqrt(max(np.mean(frame.deflection_nm**2), np.mean(gap**2))))
    return missed / max(roughness(frame.height_nm[0])["rq_nm"], 1e-6)


def friction_v(frame: Frame) -> float:
    """Half the width of the friction loop."""
    return float(np.mean(frame.lateral_v[0] - frame.lateral_v[1]) / 2)


def terraces(heights: Array) -> tuple[float, float]:
    """The step between two flat levels, and the share of the area that is nearer the lower."""
    flat = heights - plane(heights)
    for _ in range(3):
        low = flat < np.percentile(flat, [3, 97]).mean()
        if low.all() or not low.any():
            return 0.0, 0.0
        # Features tip a plane through every point, so fit it to the wider level alone.
        wide = low if low.mean() > 0.5 else ~low
        near = np.abs(flat - np.median(flat[wide]))
        flat = heights - plane(heights, wide & (near <= np.percentile(near[wide], 80)))
    bottom, top = np.median(flat[low]), np.median(flat[~low])
    return float(top - bottom), float(np.mean(flat < (top + bottom) / 2))


def pitch(heights: Array, size: float) -> float:
    """The strongest period, in the unit of `size`. Padding finds it between the bins."""
    points, padded = len(heights), 16 * len(heights)
    window = np.outer(np.hanning(points), np.hanning(points))
    power = np.abs(np.fft.rfft2(levelled(heights, "line") * window, (padded, padded)))
    spacing = size / (points - 1)
    waves = np.hypot(np.fft.fftfreq(padded, spacing)[:, None], np.fft.rfftfreq(padded, spacing))
    return float(1 / waves[waves > 2 / size][power[waves > 2 / size].argmax()])
