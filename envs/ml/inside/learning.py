"""Features, models and folds, on arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .chemistry import ELEMENTS, PROPERTIES, counts_of

Array = NDArray[np.float64]


def features(formulas: Sequence[str], kind: str) -> dict[str, Array]:
    """Each element's share of the atoms, or statistics of the elements' properties, or both."""
    shares, place = np.zeros((len(formulas), len(ELEMENTS))), {s: n for n, s in enumerate(ELEMENTS)}
    for row, formula in zip(shares, formulas, strict=True):
        for symbol, count in counts_of(formula).items():
            row[place[symbol]] = count
    shares /= shares.sum(axis=1, keepdims=True)
    found = {} if kind == "properties" else {f"x_{s}": shares[:, n] for s, n in place.items()}
    if kind == "fractions":
        return found
    table = np.array(list(ELEMENTS.values()), float)
    by_pull = np.where(shares > 0, table[:, PROPERTIES.index("electronegativity")], np.nan)
    ends = {"anion": np.nanargmax(by_pull, axis=1), "cation": np.nanargmin(by_pull, axis=1)}
    found |= {f"{end}_share": shares[np.arange(len(at)), at] for end, at in ends.items()}
    for name, values in zip(PROPERTIES, table.T, strict=True):
        present, mean = np.where(shares > 0, values, np.nan), shares @ values
        found[f"{name}_mean"] = mean
        found[f"{name}_spread"] = np.sqrt((shares * (values - mean[:, None]) ** 2).sum(axis=1))
        found[f"{name}_min"], found[f"{name}_max"] = np.nanmin(present, 1), np.nanmax(present, 1)
        found |= {f"{name}_{end}": values[at] for end, at in ends.items()}
    return found


def model_of(name: str, trees: int, depth: int, learning_rate: float) -> Any:
    """An unfitted regressor with fixed seeds. ValueError for a setting out of range."""
    if not (1 <= trees <= 2000 and 1 <= depth <= 30 and 0 < learning_rate <= 1):
        raise ValueError("trees is from 1 to 2000, depth 1 to 30, and learning_rate 0 to 1")
    if name == "xgboost":
        from xgboost import XGBRegressor

        sampling = {"subsample": 0.8, "colsample_bytree": 0.4, "max_bin": 64, "random_state": 0}
        return XGBRegressor(
            n_estimators=trees, max_depth=depth, learning_rate=learning_rate, n_jobs=1, **sampling
        )
    if name == "random_forest":
        from sklearn.ensemble import RandomForestRegressor

        return RandomForestRegressor(trees, max_depth=depth, max_features=0.3, random_state=0)
    from sklearn.linear_model import Ridge

    return Ridge(alpha=0.01)


def out_of_fold(
    model: Any, x: Array, y: Array, groups: Sequence[Any], folds: int
) -> tuple[Any, Any]:
    """Each row's prediction by a model that saw nothing of its group, and its fold."""
    from sklearn.model_selection import GroupKFold

    predicted, fold_of = np.empty(len(y)), np.empty(len(y), int)
    splits = GroupKFold(folds, shuffle=True, random_state=0).split(x, y, groups)
    for fold, (seen, held) in enumerate(splits):
        predicted[held], fold_of[held] = model.fit(x[seen], y[seen]).predict(x[held]), fold
    return predicted, fold_of


def errors(true: Array, predicted: Array) -> dict[str, float]:
    """The mean absolute error, the root mean square error and R², to four decimals."""
    squared = np.mean((true - predicted) ** 2)
    found = np.abs(true - predicted).mean(), np.sqrt(squared), 1 - squared / max(true.var(), 1e-12)
    return {
        name: round(float(one), 4) for name, one in zip(("mae", "rmse", "r2"), found, strict=True)
    }
