"""WebShop's three files as one SQLite file: the products, a BM25 index, and the shuffled goals."""

import contextlib
import json
import random
import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import SandboxError

Record = dict[str, Any]

FORMAT = 1  # part of the cached file's name
HITS = 50
MAX_WORDS = 64  # of a search
# Lucene's English list, which upstream's search leaves out.
_STOP_WORDS = (
    "a an and are as at be but by for if in into is it no not of on or such that the their then "
    "there these they this to was will with"
)
STOP_WORDS = frozenset(_STOP_WORDS.split())
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE products (id INTEGER PRIMARY KEY, asin TEXT UNIQUE, record TEXT);
CREATE TABLE attributes (asin TEXT PRIMARY KEY, record TEXT) WITHOUT ROWID;
CREATE TABLE goals (id INTEGER PRIMARY KEY, record TEXT);
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='porter unicode61');
"""


@dataclass(frozen=True)
class Product:
    asin: str
    name: str
    description: str
    bullets: list[str]
    prices: list[float]  # one, or the two ends of a range
    options: dict[str, list[str]]
    query: str
    categories: list[str]
    attributes: list[str]  # no page shows these, nor the two above

    @property
    def price_tag(self) -> str:
        return " to ".join(f"${price}" for price in self.prices)

    def price(self, seed: int) -> float:
        return random.Random(f"{seed} {self.asin}").uniform(self.prices[0], self.prices[-1])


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
    return [
        {
            "text": record["instruction"].strip("."),
            "attributes": record["instruction_attributes"],
            "options": list(record["instruction_options"]),
        }
        for record in records
        if record["instruction_attributes"]
    ]


def write(
    target: Path,
    products: Iterable[Record],
    attributes: Iterable[tuple[str, list[str]]],
    goals: dict[str, list[Record]],
) -> None:
    """`products` are from `fields_of`, and `goals` from `goals_of`."""
    with _opened(target, "rwc") as db:
        db.executescript(_SCHEMA)
        rows = ((asin, json.dumps(names)) for asin, names in attributes)
        db.executemany("INSERT OR REPLACE INTO attributes VALUES (?, ?)", rows)
        ordered = []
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
        random.Random(233).shuffle(ordered)  # an official task is a position in this order
        db.executemany("INSERT INTO goals VALUES (?, ?)", enumerate(map(json.dumps, ordered)))
        db.commit()


def _text(product: Record) -> str:
    options = [word for name, values in product["options"].items() for word in (name, *values)]
    return " ".join([product["name"], product["description"], *product["bullets"][:1], *options])


@dataclass(frozen=True)
class Catalogue:
    """Holds no connection, so any thread may use it and a snapshot stays small."""

    path: Path

    def search(self, text: str) -> list[str]:
        words = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in STOP_WORDS]
        if not words:
            return []
        # Quoted, so that no word is an operator.
        query = " OR ".join(f'"{word[:100]}"' for word in words[:MAX_WORDS])
        best = (
            "SELECT asin FROM (SELECT rowid AS id, bm25(words) AS cost FROM words "
            "WHERE words MATCH ? ORDER BY cost, id LIMIT ?) JOIN products USING (id) "
            "ORDER BY cost, id"
        )
        return [asin for (asin,) in self._rows(best, query, HITS)]

    def product(self, asin: str) -> Product:
        ((fields, attributes),) = self._rows(
            "SELECT products.record, attributes.record FROM products "
            "LEFT JOIN attributes USING (asin) WHERE asin = ?",
            asin,
        )
        return Product(**json.loads(fields), attributes=json.loads(attributes or "[]"))

    def goal_count(self) -> int:
        return int(self._rows("SELECT count(*) FROM goals")[0][0])

    def goal(self, index: int, seed: int) -> Record:
        """With a price cap: the higher of two out of the next four multiples of 10."""
        goal: Record = json.loads(self._rows("SELECT record FROM goals WHERE id = ?", index)[0][0])
        price = self.product(goal["asin"]).price(seed)
        caps = [cap for cap in range(10, 1000, 10) if cap > price][:4]
        if len(caps) < 2:
            return goal | {"cap": 1_000_000}
        cap = max(random.Random(f"{seed} goal {index}").sample(caps, 2))
        return goal | {"cap": cap, "text": f"{goal['text']}, and price lower than {cap}.00 dollars"}

    def _rows(self, query: str, *values: object) -> list[Any]:
        with _opened(self.path, "ro") as db:
            return db.execute(query, values).fetchall()


@contextlib.contextmanager
def _opened(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{path.absolute().as_uri()}?mode={mode}"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise SandboxError(
            f"WebShop's index {path} failed ({error}): delete it, and check the disk's free room."
        ) from None
