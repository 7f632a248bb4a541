"""Look products up in the SQLite file that holds them and their BM25 index."""

import contextlib
import json
import random
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Record = dict[str, Any]

HITS = 50
MAX_WORDS = 64  # of a search
# Lucene's English list, which upstream's search leaves out.
_STOP_WORDS = (
    "a an and are as at be but by for if in into is it no not of on or such that the their then "
    "there these they this to was will with"
)
STOP_WORDS = frozenset(_STOP_WORDS.split())


@dataclass(frozen=True)
class Product:
    """One product, by its Amazon id."""

    asin: str
    name: str
    description: str
    bullets: list[str]
    prices: list[float]  # one, or the two ends of a range
    options: dict[str, list[str]]
    query: str
    categories: list[str]
    attributes: list[str]  # no page shows these, nor the two above
    nouns: list[str] | None = None  # of its name, if a tagger has read that

    @property
    def price_tag(self) -> str:
        """The price or the range, as a page shows it."""
        return " to ".join(f"${price}" for price in self.prices)

    def price(self, seed: int) -> float:
        """What a purchase costs: a point in the range, which the seed fixes."""
        return random.Random(f"{seed} {self.asin}").uniform(self.prices[0], self.prices[-1])


@dataclass(frozen=True)
class Catalogue:
    """Holds no connection, so any thread may use it and a snapshot stays small."""

    path: Path

    def search(self, text: str) -> list[str]:
        """The ids of the best matches for any of the words, best first."""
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
        """The product with this id, which must exist."""
        ((fields, attributes),) = self._rows(
            "SELECT products.record, attributes.record FROM products "
            "LEFT JOIN attributes USING (asin) WHERE asin = ?",
            asin,
        )
        return Product(**json.loads(fields), attributes=json.loads(attributes or "[]"))

    def _rows(self, query: str, *values: object) -> list[Any]:
        address = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as db:
            return db.execute(query, values).fetchall()
