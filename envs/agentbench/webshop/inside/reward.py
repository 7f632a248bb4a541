"""WebShop's reward for a purchase."""

import re
from collections.abc import Iterable

from .catalogue import STOP_WORDS, Product, Record

# The colours of princeton-nlp/WebShop (MIT). An option that holds one counts as the first of them.
_COLOURS = """alabaster apricot aqua ash asphalt azure banana beige black blue blush bordeaux bronze
brown burgundy camel camo caramel champagne charcoal cheetah chestnut chocolate christmas coffee
cognac copper coral cranberry cream crystal dark denim eggplant elephant espresso fuchsia gold
granite grape graphite grass gray green grey heather indigo ivory ivy khaki lavender lemon leopard
light lilac lime magenta maroon mauve merlot midnight mint mocha multicolor mushroom mustard natural
navy nude olive orange peach pewter pink plum purple rainbow red rose royal rust sand sapphire
seashell silver skull slate steel stone stonewash sunflower tan taupe teal tiger turquoise violet
walnut wheat white wine yellow"""


def nouns(product: Product) -> list[str]:
    """Without a tagger's, every word of its name but numbers, single letters and stop words."""
    if product.nouns is not None:
        return product.nouns
    words = re.findall(r"[^\W\d_]{2,}", product.name.lower())
    return [word for word in words if word not in STOP_WORDS]


def type_factor(bought: Product, wanted: Product) -> float:
    """How far the purchase is the kind of thing that was wanted: 0, 0.1, 0.5 or 1."""
    words = nouns(wanted)
    share = len(set(words) & set(nouns(bought))) / len(words) if words else 0.2
    if share < 0.1:
        return 0.1 if share else 0.0
    related = bought.query == wanted.query or len({*bought.categories} & {*wanted.categories}) >= 2
    return 1.0 if related or share > 0.2 else 0.5


def matches(wanted: str, offered: Iterable[str]) -> bool:
    """Whether any offered text is close to the wanted one, by upstream's fuzzy rule."""
    from thefuzz import fuzz

    return any(fuzz.token_set_ratio(one, wanted) > 85 for one in offered)


def colour(option: str) -> str:
    """The first known colour within the option, or else the option itself."""
    return next((name for name in _COLOURS.split() if name in option), option)


def reward(
    bought: Product, options: Iterable[str], price: float, goal: Record, factor: float
) -> tuple[float, str]:
    """The reward, and how it came about, in words that name nothing of the goal."""
    texts = bought.name, " ".join(bought.bullets), bought.description
    attributes = [
        matches(one, bought.attributes) or any(one in text.lower() for text in texts)
        for one in goal["attributes"]
    ]
    colours = [colour(one) for one in options]
    chosen = [matches(colour(one), colours) for one in goal["options"]]
    parts = [*attributes, *chosen, price <= goal["cap"]]
    return factor * sum(parts) / len(parts), (
        f"the purchase has {sum(attributes)} of the {len(attributes)} attributes and "
        f"{sum(chosen)} of the {len(chosen)} options, is {'within' if parts[-1] else 'over'} the "
        f"price cap, and counts {factor:g} for its kind of product"
    )
