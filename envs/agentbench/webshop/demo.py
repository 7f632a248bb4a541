"""An invented catalogue in WebShop's schema."""

import random
from collections.abc import Iterator

from .inside.catalogue import Record

PRODUCTS, GOALS = 240, 12
# {a product: its department, its option besides the colour, and its possible attributes}
_KINDS = {
    "lab coat": ("Clothing", "small/medium/large", "flame resistant/machine washable/slim fit"),
    "rain jacket": ("Clothing", "small/medium/large", "packable hood/taped seams/slim fit"),
    "desk lamp": ("Home", "5 watt/9 watt/12 watt", "dimmable/usb port/clamp mount"),
    "storage box": ("Home", "12 litre/30 litre/64 litre", "stackable/airtight lid/clear sides"),
    "water bottle": ("Outdoors", "16 oz/24 oz/40 oz", "leak proof/vacuum insulated/wide mouth"),
    "camping stool": ("Outdoors", "low/regular/tall", "folding frame/carry strap/padded seat"),
}
_BRANDS = ("Ambrel", "Corvane", "Dunmere", "Halwick", "Ostrel", "Pellam", "Quillon", "Tarnow")
_COLOURS = ("Black", "Blue", "Green", "Orange", "Purple", "White", "Yellow")


def generate(count: int = PRODUCTS) -> Iterator[tuple[Record, Record, list[Record]]]:
    """Each product, with its entries in the file of attributes and the file of instructions."""
    dice = random.Random(0)
    for number in range(count):
        kind = list(_KINDS)[number % len(_KINDS)]
        department, sizes, features = _KINDS[kind]
        shown, told = dice.sample(features.split("/"), 2)
        options = {"Color": dice.sample(_COLOURS, 3), "Size": dice.sample(sizes.split("/"), 2)}
        price = dice.randrange(8, 90) + 0.99
        product = {
            "asin": f"D{dice.randrange(1000):03d}{number * 7919 % 10**6:06d}",
            "name": f"{dice.choice(_BRANDS)} {kind} M{dice.randrange(100, 1000)}, {shown}".title(),
            "full_description": f"A {kind} for every day. Also: {told}.",
            "small_description": [f"Main feature: {shown}", "Invented for a demonstration"],
            "pricing": f"${price:.2f}" + (f" - ${price + 15:.2f}" if number % 4 == 0 else ""),
            "customization_options": {
                name: [{"value": value, "image": None} for value in values]
                for name, values in options.items()
            },
            "images": [""],
            "category": department.lower(),
            "query": f"{kind}s",
            "product_category": f"{department} \u203a {kind.title()}s",
        }
        colour, size = (dice.choice(values).lower() for values in options.values())
        wish = {
            "instruction": f"i need a {kind} in {colour}, size {size}: {shown}, and {told}.",
            "instruction_attributes": [shown, told],
            "instruction_options": [colour, size],
        }
        yield product, {"attributes": [shown, told]}, [wish] if number % 19 == 0 and number else []
