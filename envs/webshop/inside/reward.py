"""WebShop's reward for a purchase."""

import functools
import importlib.util
import re
import threading
from collections.abc import Callable, Iterable
from typing import Any

from harness import Skipped

from .catalogue import STOP_WORDS, Product, Record

TAGGER = "en_core_web_lg"
# The colours of princeton-nlp/WebShop (MIT). An option that holds one counts as the first of them.
_COLOURS = """alabaster apricot aqua ash asphalt azure banana beige black blue blush bordeaux bronze
brown burgundy camel camo caramel champagne charcoal cheetah chestnut chocolate christmas coffee
cognac copper coral cranberry cream crystal dark denim eggplant elephant espresso fuchsia gold
granite grape graphite grass gray green grey heather indigo ivory ivy khaki lavender lemon leopard
light lilac lime magenta maroon mauve merlot midnight mint mocha multicolor mushroom mustard natural
navy nude olive orange peach pewter pink plum purple rainbow red rose royal rust sand sapphire
seashell silver skull slate steel stone stonewash sunflower tan taupe teal tiger turquoise violet
walnut wheat white wine yellow"""
_tagging = threading.Lock()


def has_tagger() -> bool:
    return all(importlib.util.find_spec(name) for name in ("spacy", TAGGER))


def tagged_nouns(title: str) -> list[str]:
    with _tagging:
        return [word.text.lower() for word in _tagger()(title) if word.pos_ in ("NOUN", "PROPN")]


def plain_nouns(title: str) -> list[str]:
    """The stand-in for the tagger: every word but numbers, single letters and stop words."""
    return [word for word in re.findall(r"[^\W\d_]{2,}", title.lower()) if word not in STOP_WORDS]


@functools.cache
def _tagger() -> Any:
    try:
        import spacy

        return spacy.load(TAGGER, exclude=["parser", "ner", "lemmatizer"])
    except Exception as error:
        raise Skipped(f"spaCy's {TAGGER} does not load ({error!r}): install it again.") from None


def type_factor(bought: Product, wanted: Product, nouns: Callable[[str], list[str]]) -> float:
    words = nouns(wanted.name)
    share = len(set(words) & set(nouns(bought.name))) / len(words) if words else 0.2
    if share < 0.1:
        return 0.1 if share else 0.0
    related = bought.query == wanted.query or len({*bought.categories} & {*wanted.categories}) >= 2
    return 1.0 if related or share > 0.2 else 0.5


def matches(wanted: str, offered: Iterable[str]) -> bool:
    from thefuzz import fuzz

    return any(fuzz.token_set_ratio(one, wanted) > 85 for one in offered)


def colour(option: str) -> str:
    return next((name for name in _COLOURS.split() if name in option), option)


def reward(
    bought: Product, options: Iterable[str], price: float, goal: Record, factor: float
) -> tuple[float, str]:
    """The reward, and how it came about."""
    texts = bought.name, " ".join(bought.bullets), bought.description
    attributes = [
        matches(one, bought.attributes) or any(one in text.lower() for text in texts)
        for one in goal["attributes"]
    ]
    colours = [colour(one) for one in options]
    chosen = [matches(colour(one), colours) for one in goal["options"]]
    parts = [*attributes, *chosen, price <= goal["cap"]]
    return factor * sum(parts) / len(parts), (
        f"Attributes: {sum(attributes)} of {len(attributes)}. "
        f"Options: {sum(chosen)} of {len(chosen)}. "
        f"Price: {'within' if parts[-1] else 'over'} the cap. Type factor: {factor:g}."
    )
