"""Tasks are listed without reading the products. The first episode builds the index."""

import dataclasses
import difflib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from harness import Env, Limits, Secret, Task
from harness.messages import say
from harness.tasks import data

from .. import supplied
from ..data import REVISIONS
from ..dialogue import call
from . import demo, index
from .inside.catalogue import Catalogue
from .inside.shop import MOUNT, PAGE, Shop, grade
from .protocol import PROMPT, WebshopProtocol

OFFICIAL_GOALS = 12087
_SPLITS = {"demo": range(demo.GOALS), "dev": range(200, 280), "test": range(200)}
_FULL = ("items_shuffle.json", "items_ins_v2.json", "items_human_ins.json")
_CUT = ("items_shuffle_1000.json", "items_ins_v2_1000.json", "items_human_ins.json")
_UNOFFICIAL = "AgentBench's data and reward, with our own prompts and SQLite's BM25 for Lucene's."
_DEMO = "A demonstration on products and goals of our own, and no part of AgentBench."
_FEWER = "The catalogue is not WebShop's whole one, so these are not the official goals."
_NO_TAGGER = f"spaCy's {index.TAGGER} is not installed, so every word of a title counts as a noun."


def load(split: str) -> Iterator[Task]:
    """A task for each goal. Official ones are skipped unless the user has supplied the files."""
    files = [] if split == "demo" else _files()
    skip = None if split == "demo" else _lacking(files)
    source = None if skip else supplied.fingerprint(files or [Path(demo.__file__)])
    tagger = split != "demo" and index.has_tagger()
    for number in _SPLITS[split]:
        task = Task(
            id=f"webshop-{split}-{number:03d}",
            prompt=PROMPT,
            image="webshop",
            tools=[Shop],
            bash=False,
            submit=False,
            limits=Limits(steps=WebshopProtocol.rounds, output_bytes=200_000),
            protocols={WebshopProtocol.name: WebshopProtocol},
            labels={"split": split, "fixed": True}
            | ({"revision": REVISIONS["v0.2"]} if files else {}),
            unofficial=_UNOFFICIAL,
            skip=skip,
            secret=Secret(
                grader=grade,
                state={"source": source, "goal": number, "tagger": tagger},
                solution=_solve,
                answers=(),
            ),
        )
        if split == "demo":
            task = dataclasses.replace(_standing_in(task, _DEMO), unofficial=_DEMO)
        elif not (skip or tagger):
            task = _standing_in(task, _NO_TAGGER)
        yield task if skip else dataclasses.replace(task, instance=functools.partial(_open, task))


def _standing_in(task: Task, reason: str) -> Task:
    labels = {**task.labels, "stand_in": f"{task.labels.get('stand_in', '')} {reason}".strip()}
    return dataclasses.replace(task, labels=labels, unofficial=f"{task.unofficial} {reason}")


def _files() -> list[Path]:
    own = os.environ.get("WEBSHOP_DATA_DIR")
    folder = Path(own).expanduser().absolute() if own else data.folder("agentbench") / "webshop"
    cut = (folder / _CUT[0]).is_file() and not (folder / _FULL[0]).is_file()
    return [folder / name for name in (_CUT if cut else _FULL)]


def _lacking(files: list[Path]) -> str | None:
    if not (absent := [path.name for path in files if not path.is_file()]):
        return None
    return (
        f"It needs WebShop's {', '.join(absent)} in {files[0].parent}, or in the folder that "
        "WEBSHOP_DATA_DIR names. setup.sh in github.com/princeton-nlp/WebShop downloads them. "
        "`webshop:demo` runs without."
    )


def _open(task: Task, seed: int) -> Task:
    """On the machine that runs the episode, which may keep its data and its cache elsewhere."""
    state = task.secret.state
    name = f"webshop-{index.FORMAT}" + ("-tagged" if state["tagger"] else "")
    if task.labels["split"] == "demo":
        built = index.Index(supplied.cached(name, [Path(demo.__file__)], _index_demo))
    elif skip := _lacking(files := _files()):
        return dataclasses.replace(task, skip=skip)
    elif supplied.fingerprint(files) != state["source"]:
        return dataclasses.replace(task, skip=f"The files in {files[0].parent} are not the run's.")
    else:
        build = functools.partial(_index, state["tagger"], *files)
        built = index.Index(supplied.cached(name, files, build))
        if (count := built.goal_count()) != OFFICIAL_GOALS:
            task = _standing_in(task, _FEWER)
        if state["goal"] >= count:
            return dataclasses.replace(task, skip=f"{files[0]} gives only {count} goals.")
    goal = built.goal(state["goal"], seed)
    shown = {"index": MOUNT, "instruction": goal["text"]}
    secret = dataclasses.replace(task.secret, state=shown, reference=goal)
    return dataclasses.replace(task, secret=secret, mounts={MOUNT: built.catalogue.path})


def _index(tag: bool, products: Path, attributes: Path, instructions: Path, target: Path) -> None:
    def names() -> Iterator[tuple[str, list[str]]]:
        with supplied.reading(attributes):
            for asin, entry in supplied.stream(attributes, dict):
                yield asin, entry.get("attributes", [])

    say(f"Indexing {products}. This happens once." + " Tagging its titles is slow." * tag)
    with supplied.reading(instructions):
        goals = {asin: index.goals_of(one) for asin, one in supplied.stream(instructions, dict)}
    with supplied.reading(products):
        records = map(index.fields_of, supplied.stream(products, list))
        index.write(target, index.tagged(records) if tag else records, names(), goals)


def _index_demo(target: Path) -> None:
    rows = list(demo.generate())
    index.write(
        target,
        [index.fields_of(product) for product, _, _ in rows],
        [(product["asin"], entry["attributes"]) for product, entry, _ in rows],
        {product["asin"]: index.goals_of(wishes) for product, _, wishes in rows},
    )


def _solve(env: Env) -> None:
    """Search for the goal's product by its title, and buy it with the nearest options."""
    goal, shop = env.task.secret.reference, Catalogue(env.task.mounts[MOUNT])
    product = shop.product(goal["asin"])
    hits = shop.search(product.name)
    labels = ["next >"] * (hits.index(product.asin) // PAGE if product.asin in hits else 0)
    labels.append(product.asin)
    for values in filter(None, product.options.values()):
        nearness, value = max((_nearness(value, goal["options"]), value) for value in values)
        labels += [value] * (nearness > 0.5)
    env.step(call("search", keywords=product.name))
    for label in [*labels[: WebshopProtocol.rounds - 2], "buy now"]:
        env.step(call("click", label=label))


def _nearness(value: str, wanted: list[str]) -> float:
    return max((difflib.SequenceMatcher(None, value, one).ratio() for one in wanted), default=0)
