"""WebShop's three files as two SQLite files. The goals have their own, which no sandbox sees."""

import contextlib
import importlib.util
import json
import random
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import SandboxError, UsageError

from .inside.catalogue import Catalogue, Record

FORMAT = 2  # part of the cached folder's name
TAGGER = "en_core_web_lg"
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE products (id INTEGER PRIMARY KEY, asin TEXT UNIQUE, record TEXT);
CREATE TABLE attributes (asin TEXT PRIMARY KEY, record TEXT) WITHOUT ROWID;
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61');
"""


def fields_of(raw: Record) -> Record:
    """A Product's fields, but for its attributes, from one of upstream's records."""
    bullets = raw["small_description"] or ""
    amounts = re.findall(r"\$\s*(\d[\d,]*(?:\.\d+)?|\.\d+)", raw.get("pricing") or "")
    return {
        "asin": raw["asin"],
        "name": raw["name"] or "",
        "description": raw["full_description"] or "",
        "bullets": bullets if isinstance(bullets, list) else [bullets],
        "prices": [float(amount.replace(",", "")) for amount in amounts[:2]] or [100.0],
        "options": {
            name.lower(): [one["value"].strip().replace("/", " | ").lower() for one in values]
            for name, values in (raw["customization_options"] or {}).items()
            if values is not None
        },
        "query": raw["query"].lower().strip(),
        "categories": [level.strip() for level in raw["product_category"].split("\u203a")],
    }


def goals_of(records: list[Record]) -> list[Record]:
    """The goals in a product's instructions. One with no attributes is left out."""
    return [
        {
            "text": record["instruction"].strip("."),
            "attributes": record["instruction_attributes"],
            "options": list(record["instruction_options"]),
        }
        for record in records
        if record["instruction_attributes"]
    ]


def has_tagger() -> bool:
    """Whether spaCy and its tagger are installed."""
    return all(importlib.util.find_spec(name) for name in ("spacy", TAGGER))


def tagged(products: Iterable[Record]) -> Iterator[Record]:
    """With their names' nouns. Tagging them once keeps spaCy out of every episode."""
    try:
        import spacy

        tagger = spacy.load(TAGGER, exclude=["parser", "ner", "lemmatizer"])
    except Exception as error:
        raise UsageError(f"spaCy's {TAGGER} does not load ({error!r}): install it again.") from None
    for words, product in tagger.pipe(((one["name"], one) for one in products), as_tuples=True):
        yield product | {"nouns": [w.text.lower() for w in words if w.pos_ in ("NOUN", "PROPN")]}


def write(
    folder: Path,
    products: Iterable[Record],
    attributes: Iterable[tuple[str, list[str]]],
    goals: dict[str, list[Record]],
) -> None:
    """`products` are from `fields_of`, and `goals` from `goals_of`."""
    folder.mkdir()
    ordered = []
    with _opened(folder / "products", "rwc") as db:
        db.executescript(_SCHEMA)
        rows = ((asin, json.dumps(names)) for asin, names in attributes)
        db.executemany("INSERT OR REPLACE INTO attributes VALUES (?, ?)", rows)
        for number, product in enumerate(products):
            asin = product["asin"]
            row = number, asin, json.dumps(product)
            if asin == "nan" or len(asin) > 10:
                continue
            if db.execute("INSERT OR IGNORE INTO products VALUES (?, ?, ?)", row).rowcount:
                db.execute(
                    "INSERT INTO words (rowid, text) VALUES (?, ?)", (number, _text(product))
                )
                ordered += [goal | {"asin": asin} for goal in goals.get(asin, [])]
        db.commit()
    (folder / "products").chmod(0o644)  # for the sandbox's user, whatever the umask
    random.Random(233).shuffle(ordered)  # an official task is a position in this order
    with _opened(folder / "goals", "rwc") as db:
        db.execute("CREATE TABLE goals (id INTEGER PRIMARY KEY, record TEXT)")
        db.executemany("INSERT INTO goals VALUES (?, ?)", enumerate(map(json.dumps, ordered)))
        db.commit()


def _text(product: Record) -> str:
    options = [word for name, values in product["options"].items() for word in (name, *values)]
    return " ".join([product["name"], product["description"], *product["bullets"][:1], *options])


@dataclass(frozen=True)
class Index:
    """The folder that holds the two files."""

    folder: Path

    @property
    def catalogue(self) -> Catalogue:
        """The products, which a sandbox may see."""
        return Catalogue(self.folder / "products")

    def goal_count(self) -> int:
        """How many goals there are."""
        with _opened(self.folder / "goals", "ro") as db:
            return int(db.execute("SELECT count(*) FROM goals").fetchone()[0])

    def goal(self, number: int, seed: int) -> Record:
        """With a price cap: the higher of two out of the next four multiples of 10."""
        with _opened(self.folder / "goals", "ro") as db:
            (record,) = db.execute("SELECT record FROM goals WHERE id = ?", (number,)).fetchone()
            goal: Record = json.loads(record)
            price = self.catalogue.product(goal["asin"]).price(seed)
        caps = [cap for cap in range(10, 1000, 10) if cap > price][:4]
        if len(caps) < 2:
            return goal | {"cap": 1_000_000}
        cap = max(random.Random(f"{seed} goal {number}").sample(caps, 2))
        return goal | {"cap": cap, "text": f"{goal['text']}, and price lower than {cap}.00 dollars"}


@contextlib.contextmanager
def _opened(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{path.absolute().as_uri()}?mode={mode}"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise SandboxError(
            f"WebShop's index {path.parent} failed ({error}): delete it, and check the disk's "
            "free room."
        ) from None
