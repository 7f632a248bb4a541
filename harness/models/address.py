"""Where a model's requests go, in a form that a run may store."""

import hashlib
import os
import re
from urllib.parse import urlsplit

from harness import keys
from harness.models.client import library

_ADDRESS_VARIABLE = r"_(\w+_)?(API_BASE|BASE_URL|ENDPOINT)"


def address(model: str, api_base: str | None) -> str:
    """Where litellm sends this model's requests, without anything that could be a key."""
    if api_base:
        return _public(api_base)
    litellm = library()
    try:
        _, company, _, base = litellm.get_llm_provider(model)
    except litellm.BadRequestError:  # it is refused when it is first needed
        return "unknown"
    if base := litellm.api_base or base:
        return _public(base)
    prefix = company.removeprefix("text-completion-").partition("_")[0].upper()
    return from_variables(re.escape(prefix)) or "the provider's own"


def from_variables(prefix: str) -> str:
    """The addresses in the variables of the vendors that the pattern `prefix` matches, or ""."""
    names = sorted(name for name in os.environ if re.fullmatch(prefix + _ADDRESS_VARIABLE, name))
    # Of two spellings that are both set, litellm takes ..._BASE_URL for OpenAI.
    if "OPENAI_API_BASE" in names and os.environ.get("OPENAI_BASE_URL"):
        names.remove("OPENAI_API_BASE")
    return " and ".join(dict.fromkeys(_public(os.environ[n]) for n in names if os.environ[n]))


def _public(url: str) -> str:
    """A gateway may take its key in the query or in the path, so a long part is only a digest."""
    try:
        parts = urlsplit(keys.scrub(url.strip(), {}))
    except ValueError:
        return "unreadable"
    path = re.sub(r"[^/]{12,}", lambda part: _short(part[0]), parts.path.rstrip("/"))
    query = sorted(p for p in parts.query.split("&") if p and not keys.is_secret(p.split("=")[0]))
    tail = f"?{_short('&'.join(query))}" if query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{path}{tail}"


def _short(text: str) -> str:
    return f"[{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}]"
