"""The styles and scripts that pages load: our own, and plotly.js from its installed package."""

import functools
import re
from importlib import resources

from fastapi import HTTPException, Response

from harness.server.ui.pages import router

routes = router()
_TYPES = {"css": "text/css", "js": "text/javascript"}


@routes.get("/static/{name}")
def static(name: str) -> Response:
    """A style sheet or a script."""
    if name == "plotly.js":
        content = _plotly()
    else:
        file = resources.files("harness.server.ui.static").joinpath(name)
        if not (re.fullmatch(r"[a-z]{1,40}\.(css|js)", name) and file.is_file()):
            raise HTTPException(404, "There is no such file.")
        content = file.read_bytes()
    media_type = _TYPES[name.rpartition(".")[2]]
    return Response(content, media_type=media_type, headers={"Cache-Control": "max-age=300"})


@functools.cache
def plotly_style_ids() -> list[str]:
    """plotly.js adds inline styles, which our policy refuses, unless it finds these ids in use."""
    hashed = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', _plotly())
    return ["plotly.js-style-global", *(one.decode() for one in hashed)]


def _plotly() -> bytes:
    return resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes()
