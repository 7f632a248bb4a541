"""The part of Freebase's schema that AgentBench allows."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.tasks import data

from ..suite import reading

DATASET = "agentbench/knowledgegraph"


@dataclass(frozen=True)
class Ontology:
    """The relations and attributes that the tools may show."""

    relations: frozenset[str]
    attributes: frozenset[str]
    ranges: dict[str, str]  # {relation: the type of what it leads to}
    of_type: dict[str, list[str]]  # {type: the relations and attributes that start from it}
    of_subject: dict[str, list[str]]  # {a name's first part, such as film: its relations}

    def vocabulary(self, names: Iterable[str]) -> dict[str, Any]:
        """What the tools need to know of these relations and attributes, as JSON."""
        wanted = set(names)
        return {
            "relations": sorted(wanted & self.relations),
            "attributes": sorted(wanted & self.attributes),
            "ranges": {name: self.ranges[name] for name in sorted(wanted & self.ranges.keys())},
        }


def load() -> Ontology:
    """The ontology, from the data set's files."""
    return _read(data.folder(DATASET) / "ontology")


@functools.cache
def _read(folder: Path) -> Ontology:
    data.require(DATASET)  # a cluster's node has a data folder of its own
    with reading(folder / "vocab.json"):
        vocabulary = json.loads((folder / "vocab.json").read_bytes())
        relations, attributes = (frozenset(vocabulary[k]) for k in ("relations", "attributes"))
    ranges, of_type, of_subject = {}, defaultdict(list), defaultdict(list)
    with reading(folder / "fb_roles"):
        lines = (folder / "fb_roles").read_text("utf-8-sig").splitlines()
        for domain, relation, range_, *_ in filter(None, map(str.split, lines)):
            ranges[relation] = range_
            if relation in relations or relation in attributes:
                of_type[domain].append(relation)
                of_subject[relation.partition(".")[0]].append(relation)
    return Ontology(relations, attributes, ranges, dict(of_type), dict(of_subject))
