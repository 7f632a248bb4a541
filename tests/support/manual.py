"""The examples in the README and the docs."""

import re

from support.paths import TOP


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (TOP / page).read_text())
