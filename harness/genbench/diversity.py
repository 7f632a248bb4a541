"""The diversity family: entropies of histograms, under upstream's names."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from harness.genbench.analysis import Crystal, Row


def diversity(crystals: Sequence[Crystal]) -> Row:
    """The diversity of elements, space groups, site counts and physical sizes."""
    rows = [crystal.row for crystal in crystals]
    species = Counter(str(one) for crystal in crystals for one in crystal.cell.species)
    groups = Counter(row["space_group_symbol"] for row in rows if row["space_group"])
    sites = Counter(row["n_sites"] for row in rows)
    rating = float(np.mean([(row["space_group"] or 0) / 230 for row in rows]))
    elements = _spread("element", species.values(), element_coverage_ratio=len(species) / 118)
    elements["metrics"]["invalid_computations_in_batch"] = 0.0  # upstream's; none can fail here
    symmetry = _spread(
        "spacegroup",
        groups.values(),
        mean_symmetry_rating=rating,
        space_group_coverage=len(groups) / 230,
    )
    atoms = float(np.mean([row["n_sites"] for row in rows]))
    sizes = _spread("site_number", sites.values(), mean_atoms_per_structure=atoms)
    physical = _physical(crystals)
    return {
        "element_diversity": len(species) / 118,
        "space_group_diversity": len(groups) / 230,
        "site_number_diversity": sizes["metrics"]["site_number_diversity_vendi_score"],
        "physical_size_diversity": physical["metrics"].get("avg_norm_shannon_entropy"),
        "reference": "none",
        "details": {
            "element_diversity": elements,
            "space_group_diversity": symmetry,
            "site_number_diversity": sizes,
            "physical_size_diversity": physical,
        },
    }


def _entropy(counts: Iterable[int], offset: float, prefix: str = "") -> tuple[float, Row]:
    values = np.array(list(counts), float)
    shares = values / values.sum()
    logs = np.log(shares + offset)
    entropy = -float(shares @ logs)
    variance = max(float(shares @ logs**2) - entropy**2, 0.0) / max(float(values.sum()), 1)
    name = f"{prefix}shannon_entropy"
    return entropy, {f"{name}_std": math.sqrt(variance), f"{name}_variance": variance}


def _spread(name: str, counts: Iterable[int], **more: float) -> Row:
    entropy, uncertainties = _entropy(counts, 1e-12)
    metrics = {
        f"{name}_diversity_vendi_score": math.exp(entropy),
        f"{name}_diversity_shannon_entropy": entropy,
    }
    return {"metrics": metrics | more, "uncertainties": uncertainties}


def _physical(crystals: Sequence[Crystal]) -> Row:
    for crystal in crystals:
        if crystal.row["packing_factor"] is None:
            return {"metrics": {}, "note": f"An element of {crystal.row['source']} has no radius."}
    bins = {
        "density": [crystal.row["density"] // 0.5 for crystal in crystals],
        **{
            f"lattice_{axis}": [crystal.lengths[i] // 0.5 for crystal in crystals]
            for i, axis in enumerate("abc")
        },
        "packing_factor": [crystal.row["packing_factor"] // 0.05 for crystal in crystals],
    }
    metrics: Row = {}
    uncertainties: Row = {}
    total = 0.0
    for name, values in bins.items():
        counts = Counter(values)
        entropy, spread = _entropy(counts.values(), 0.0, f"{name}_")
        metrics[f"{name}_diversity_shannon_entropy"] = entropy
        metrics[f"{name}_diversity_kl_divergence_from_uniform"] = math.log(len(counts)) - entropy
        uncertainties |= spread
        total += entropy
    metrics["mean_volume"] = float(np.mean([math.prod(one.lengths) for one in crystals]))
    several = len(crystals) > 1
    metrics["avg_norm_shannon_entropy"] = total / math.log2(len(crystals)) / 5 if several else None
    return {"metrics": metrics, "uncertainties": uncertainties}
