"""A run's settings, from upstream's named configurations or from a YAML file in their format."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness.errors import UsageError
from harness.genbench.inside.validity import Thresholds
from harness.messages import one_line, suggest
from harness.tasks import yaml_limits

FAMILIES = ("distribution", "diversity", "novelty", "uniqueness", "hhi", "sun", "stability")
METHODS = ("bawl", "short-bawl", "structure-matcher", "pdd")
DEFAULT_CONFIG = "comprehensive_multi_mlip_hull"
_MAX_CONFIG_BYTES = 1 << 20


@dataclass(frozen=True)
class Settings:
    """The thresholds and methods of a run. Energies are in eV per atom."""

    thresholds: Thresholds = field(default_factory=Thresholds)
    fingerprint_method: str = "structure-matcher"
    matcher_tolerance: float = 0.1
    pdd_tolerance: float = 0.001
    production_weight: float = 0.25
    reserve_weight: float = 0.75
    scale_to_0_10: bool = True
    stability_threshold: float = 0.0
    metastability_threshold: float = 0.1
    include_metasun: bool = True
    metastable_threshold: float = 0.1
    min_mlips_required: int = 2
    relax_structures: bool = False
    fmax: float = 0.02
    steps: int = 50
    hulls: Mapping[str, str] = field(default_factory=dict)  # {model: a hull that is not its own}


# Where each setting stands in a file.
_PLACES = {
    "fingerprint_method": "",
    "matcher_tolerance": "",
    "pdd_tolerance": "",
    **dict.fromkeys(("production_weight", "reserve_weight", "scale_to_0_10"), "hhi_settings."),
    **dict.fromkeys(("stability_threshold", "metastability_threshold"), "sun_settings."),
    "include_metasun": "sun_settings.",
    "metastable_threshold": "stability_settings.",
    "min_mlips_required": "stability_settings.ensemble_config.",
    "relax_structures": "preprocessor_config.",
    **dict.fromkeys(("fmax", "steps"), "preprocessor_config.relaxation_config."),
}
_BAWL, _SHORT = {"fingerprint_method": "bawl"}, {"fingerprint_method": "short-bawl"}
_DFT = {"hulls": dict.fromkeys(("orb", "mace", "uma"), "dft")}
_NAMED: dict[str, dict[str, Any]] = {
    **{name: {} for name in (DEFAULT_CONFIG, "comprehensive_structure_matcher", "single_mlip")},
    **{name: {} for name in ("comprehensive_hull_mlip_fp_sm", "multi_mlip_stability", "hhi")},
    **{name: {} for name in ("validity", "distribution", "diversity", "stability")},
    **dict.fromkeys(("comprehensive", "novelty", "uniqueness", "sun"), _BAWL),
    **dict.fromkeys(("comprehensive_bawl", "comprehensive_hull_mlip_fp_bawl"), _SHORT),
    "comprehensive_hull_dft_fp_bawl": _SHORT | _DFT,
    "comprehensive_hull_dft_fp_sm": _DFT,
}


def choose(kind: str, name: str, known: tuple[str, ...]) -> str:
    """The name in lower case. Raises UsageError, listing the choices, if it is unknown."""
    if (plain := name.strip().lower()) not in known:
        raise UsageError(
            f"Unknown {kind} {name!r}: choose from {', '.join(known)}.{suggest(plain, known)}"
        )
    return plain


def load(config: str | Path) -> tuple[Settings, list[str]]:
    """The settings, and the keys of the file that have no effect."""
    if isinstance(config, str) and config in _NAMED:
        return Settings(**_NAMED[config]), []
    if not Path(config).is_file():
        raise UsageError(
            f"Unknown config {str(config)!r}: give a YAML file, or one of "
            f"{', '.join(sorted(_NAMED))}.{suggest(str(config), _NAMED)}"
        )
    values = _read(Path(config))
    limits = {one.name: "validity_settings." for one in dataclasses.fields(Thresholds)}
    chosen = _take(values, _PLACES, Settings(), config)
    chosen["thresholds"] = Thresholds(**_take(values, limits, Thresholds(), config))
    chosen["hulls"] = {
        key.split(".")[2]: str(values.pop(key))
        for key in list(values)
        if key.startswith("preprocessor_config.mlip_configs.") and key.endswith(".hull_type")
    }
    notes = ("type", "description", "version", "metadata")
    return Settings(**chosen), [key for key in values if key.split(".")[0] not in notes]


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_CONFIG_BYTES:
            raise UsageError(f"{path} is over 1 MiB, too much for a config.")
        data = yaml_limits.load(path.read_bytes())
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise UsageError(one_line(f"Cannot read {path}: {error}")) from None
    if not isinstance(data, dict | None):
        raise UsageError(f"{path} must hold a mapping of settings.")
    values = {}
    for count, (key, value) in enumerate(_flat(data or {}, "", 4)):
        if count > 10_000:
            raise UsageError(f"{path} has over 10,000 settings.")
        values[key] = value
    return values


def _flat(data: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and depth > 1:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield f"{prefix}{key}", value


def _take(
    values: dict[str, Any], places: Mapping[str, str], defaults: object, path: str | Path
) -> dict[str, Any]:
    taken: dict[str, Any] = {}
    for name, place in places.items():
        if (value := values.pop(place + name, None)) is None:
            continue
        kind = type(getattr(defaults, name))
        if kind in (bool, str):
            fits = isinstance(value, kind)
        else:
            try:  # YAML reads 1e-5 as text
                number = math.nan if isinstance(value, bool) else float(value)
            except (TypeError, ValueError, OverflowError):
                number = math.nan
            fits = math.isfinite(number) and (number >= 0 or "threshold" in name)
            value = kind(number) if fits else value
        if not fits:
            wanted = {bool: "true or false", str: "text"}.get(kind, "a number that is not negative")
            raise UsageError(f"In {path}, {place}{name} must be {wanted}.")
        taken[name] = value
    return taken
