"""Tools that turn CSV files into other CSV files. No model is ever saved, or loaded."""

import os
from typing import Any, Literal

from harness import tool

from .chemistry import ELEMENTS, PROPERTIES, reduced, system_of
from .csv_files import MAX_BYTES, rows_of

Model = Literal["xgboost", "random_forest", "ridge"]


def _table(path: str, *needed: str) -> Any:
    import pandas as pd

    if not os.path.isfile(path):
        raise ValueError(f"there is no file {path[:200]}")
    with open(path, "rb") as file:
        rows = rows_of(file.read(MAX_BYTES + 1), path, needed, extra=True)
    return pd.DataFrame(rows)


def _arrays(table: Any, names: list[str], path: str) -> Any:
    if not names:
        raise ValueError(f"{path} has no features: featurize it first")
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"{path} lacks the feature {missing[0]}: featurize both files alike")
    if text := [name for name in names if table[name].dtype.kind != "f"]:
        raise ValueError(f"the column {text[0]} of {path} holds what is not a number")
    return table[names].to_numpy()


def _training(path: str) -> tuple[Any, list[str], Any]:
    table = _table(path, "e_form")
    names = [name for name in table if name not in ("formula", "e_form")]
    return table, names, _arrays(table, names, path)


@tool
def element_table(save_as: str) -> str:
    """Write each element's atomic number, period, group, electronegativity and radius as CSV.

    Args:
        save_as: The file to write.
    """
    rows = [("symbol", *PROPERTIES), *((symbol, *facts) for symbol, facts in ELEMENTS.items())]
    with open(save_as, "w") as file:
        file.writelines(",".join(map(str, row)) + "\n" for row in rows)
    return f"{save_as} has {len(ELEMENTS)} elements."


@tool
def consolidate(
    sources: list[str], save_as: str, polymorphs: Literal["all", "lowest", "mean", "highest"]
) -> dict[str, Any]:
    """Join files of entries into one data set, with the columns formula (reduced) and e_form.

    Args:
        sources: CSV files with those columns.
        save_as: The file to write.
        polymorphs: Which energy to keep, where entries have the same composition.
    """
    import pandas as pd

    if not sources:
        raise ValueError("sources must name at least one file")
    table = pd.concat([_table(path, "e_form")[["formula", "e_form"]] for path in sources])
    table["formula"] = table["formula"].map(reduced)
    if polymorphs != "all":
        how = {"lowest": "min", "mean": "mean", "highest": "max"}[polymorphs]
        table = table.groupby("formula", as_index=False, sort=False).agg(how)
    table.to_csv(save_as, index=False)
    spread = table["e_form"].describe()[["min", "50%", "max"]].round(3)
    return {"rows": len(table), "e_form": dict(zip(("min", "median", "max"), spread, strict=True))}


@tool
def featurize(
    source: str, save_as: str, kind: Literal["fractions", "properties", "both"]
) -> dict[str, Any]:
    """Describe each formula by numbers. Of the other columns, only e_form is kept.

    Args:
        source: A CSV file with the column formula.
        save_as: The file to write.
        kind: Each element's share of the atoms, or statistics of the elements' properties.
    """
    import pandas as pd

    from . import learning

    table = _table(source)
    found = pd.DataFrame(learning.features(list(table["formula"]), kind)).round(5)
    kept = table[[name for name in ("formula", "e_form") if name in table]]
    pd.concat([kept, found], axis=1).to_csv(save_as, index=False)
    return {"rows": len(table), "features": found.shape[1]}


@tool
def cross_validate(
    dataset: str,
    model: Model,
    group_by: Literal["row", "composition", "system"],
    folds: int = 5,
    trees: int = 100,
    depth: int = 6,
    learning_rate: float = 0.1,
    save_as: str | None = None,
) -> dict[str, Any]:
    """Estimate a model's errors, in the data's unit, from predictions on rows that it has not seen.

    Args:
        dataset: A CSV file with formula and e_form. Every other column is a feature.
        model: The kind of model.
        group_by: What stays together in one fold. A system is a set of elements.
        folds: How many, from 2 to 10.
        trees: How many, for xgboost and random_forest.
        depth: The deepest that a tree may grow.
        learning_rate: For xgboost.
        save_as: A file for each row's formula, e_form and predicted energy.
    """
    from . import learning

    if not 2 <= folds <= 10:
        raise ValueError("folds must be from 2 to 10")
    learner = learning.model_of(model, trees, depth, learning_rate)
    table, _, x = _training(dataset)
    y, key = table["e_form"].to_numpy(), reduced if group_by == "composition" else system_of
    groups = range(len(y)) if group_by == "row" else table["formula"].map(key)
    predicted, fold_of = learning.out_of_fold(learner, x, y, list(groups), folds)
    if save_as:
        table[["formula", "e_form"]].assign(predicted=predicted).to_csv(save_as, index=False)
    each = [learning.errors(y[fold_of == n], predicted[fold_of == n]) for n in range(folds)]
    return learning.errors(y, predicted) | {"folds": each}


@tool
def train_and_predict(
    dataset: str,
    targets: str,
    save_as: str,
    model: Model,
    trees: int = 100,
    depth: int = 6,
    learning_rate: float = 0.1,
) -> dict[str, Any]:
    """Train on a whole data set, and write the formula and predicted e_form of each target.

    Args:
        dataset: A CSV file with formula and e_form. Every other column is a feature.
        targets: A CSV file with formula and the same features.
        save_as: The file to write.
        model: The kind of model.
        trees: How many, for xgboost and random_forest.
        depth: The deepest that a tree may grow.
        learning_rate: For xgboost.
    """
    from . import learning

    learner = learning.model_of(model, trees, depth, learning_rate)
    (table, names, x), wanted = _training(dataset), _table(targets)
    unseen, y = _arrays(wanted, names, targets), table["e_form"].to_numpy()
    wanted[["formula"]].assign(e_form=learner.fit(x, y).predict(unseen)).to_csv(
        save_as, index=False
    )
    report = {
        "predictions": len(wanted),
        "on_training_rows": learning.errors(y, learner.predict(x)),
    }
    if model != "ridge":
        ranked = sorted(zip(learner.feature_importances_, names, strict=True), reverse=True)
        report["importance"] = {name: round(float(share), 3) for share, name in ranked[:5]}
    return report


TOOLS = (element_table, consolidate, featurize, cross_validate, train_and_predict)
