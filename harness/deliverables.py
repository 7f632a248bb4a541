"""Which programs, packages and libraries a root agent is asked to change.

A grader that calls `sum` may mean the agent's or the system's, and only the task can say which. It
says so in `Task.deliverables`, or else in its prompt.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.task import Task

# What graders are made of. Many are English words too, so a prompt names one only by its path.
_STANDARD = frozenset(
    """[ awk base64 basename bash bc cat chgrp chmod chown cksum cmp comm cp crypt crypto cut
    dash date dd df diff dirname dpkg du echo egrep env expat expr false fgrep file find free
    getent grep groups gzip head hostname id join kill libc libcrypto libm libpython3 libselinux
    libssl libz ln ls mawk md5sum mkdir mktemp mv nl nproc od paste perl pgrep printf ps pwd
    python python3 readlink realpath rev rm runuser sed selinux seq sh sha1sum sha256sum sleep
    sort split stat su sudo tac tail tar tee test time timeout tinfo touch tr true uname uniq
    uptime users wc which who whoami xargs""".split()  # noqa: SIM905 (a list would take 100 lines)
)
_MAKES = re.compile(r"implement|create|write|add|make|build|provide|put|set|want|need")
_ALTERS = re.compile(
    r"(un|re)?install|(up|down)grade|update|remove|purge|delete|replace|switch|mend|fix|repair"
    r"|correct|debug|edit|modify|change|patch|rewrite"
)
_FAULTS = re.compile(r"broken|bugs?|buggy|wrong(ly)?|fails|crashes|outdated|should")
_KINDS = re.compile(
    r"(command|script|program|package|tool|module|executable|alternative)s?"
    r"|library|binary|utility|called|named|default"
)
_MEANS = re.compile(r"uses?|using|with|by|via|through|from|runs?|running|calls|invokes|then")
_LINKS = re.compile(r"and|or|to|that|which|so|with|using|from|by|via|for|in|into|as|on|at|is|the")
_REACH = 12  # words between a request and what it names


class _Word(NamedTuple):
    text: str
    quoted: bool
    labelled: bool  # as a piece of software: by its path, or as in "a command named sum"
    head: bool  # unlike "git" in "the git repository"


def of(task: Task) -> dict[str, list[str]]:
    """`paths` and `names`, and the `choices` between which an alternative may be switched."""
    if task.deliverables is not None:
        words = choices = list(task.deliverables)
    else:
        found = list(_requests(task.prompt))
        words = [word.rstrip("/") for word, sure in found if sure and word.lower() not in _STANDARD]
        choices = [word for word, _ in found]
    names = {word.lower() for word in words if not word.startswith("/")}
    names |= {name.replace("-", "_") for name in names}  # as site-packages spells them
    paths = {word for word in words if word.startswith("/")}
    return {"paths": sorted(paths), "names": sorted(names), "choices": sorted(set(choices))}


def _requests(prompt: str) -> Iterator[tuple[str, bool]]:
    """Each word near a request or a complaint, and whether it is the software in question."""
    earlier: list[_Word] = []
    for sentence in re.split(r"[.!?;]+(?:\s|$)|\n\s*\n", prompt):
        words = _words(sentence)
        for at, word in enumerate(words):
            verb, after = word.text.lower(), _before_means(words[at + 1 : at + 1 + _REACH])
            subjects = []
            if _MAKES.fullmatch(verb):
                yield from ((one.text, one.labelled or (one.quoted and one.head)) for one in after)
            elif _ALTERS.fullmatch(verb):
                yield from ((one.text, one.labelled or one.head) for one in after)
                if after and after[0].text == "it":  # "`backup` loses files. Mend it."
                    subjects = [words[:at], earlier]
            elif _FAULTS.fullmatch(verb):
                subjects = [words[max(0, at - _REACH) : at]]
            for part in map(_before_means, subjects):
                yield from ((w.text, w.labelled or w.quoted or w is part[0]) for w in part)
        earlier = words


def _words(sentence: str) -> list[_Word]:
    found = re.findall(r"""([`"'‘“]?)([\w/](?:[\w/.+-]*[\w/+])?)[`"'’”]?( *[,:(])?""", sentence)  # noqa: RUF001
    texts = ["", *(text.lower() for _, text, _ in found), ""]
    words = []
    for (quote, text, pause), before, after in zip(found, texts, texts[2:], strict=False):
        kind = text.startswith("/") or _KINDS.fullmatch(before) or _KINDS.fullmatch(after)
        head = pause or not after or after[0].isdigit() or _LINKS.fullmatch(after)
        words.append(_Word(text, bool(quote), bool(kind), bool(head)))
    return words


def _before_means(words: list[_Word]) -> list[_Word]:
    """Up to the first word that brings in a tool, as in "fix the log using jq"."""
    ends = (at for at, word in enumerate(words) if _MEANS.fullmatch(word.text.lower()))
    return words[: next(ends, None)]
