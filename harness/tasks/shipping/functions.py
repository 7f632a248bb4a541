"""What a function's code refers to, and its source."""

import __future__

import ast
import dis
import functools
import itertools
import linecache
import symtable
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from harness.guest.values import compile_function
from harness.sandbox.bundle import PARSING

_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_REBINDS = ("STORE_GLOBAL", "DELETE_GLOBAL")
_NESTED = 0x10


@dataclass(frozen=True)
class Code:
    """What one code object, and the code nested in it, refers to."""

    code: CodeType
    source: tuple[Any, ...] | None  # `compile_function`'s arguments, if they give this very code
    reads: tuple[str, ...]  # global variables
    rebinds: frozenset[str]
    words: frozenset[str]  # every name of a variable or an attribute, and every text like one
    texts: frozenset[str]  # its string constants
    dotted: tuple[tuple[str, str], ...]  # (a global variable, an attribute that is read from it)
    imports: tuple[tuple[str, tuple[str, ...]], ...]  # (".module", the names taken from it)


def read(code: CodeType) -> Code:
    """Inspects a code object without running it."""
    return _read(code, code.co_filename, code.co_qualname)


@functools.lru_cache(maxsize=4096)
def _read(code: CodeType, *what_equality_ignores: str) -> Code:
    with PARSING:
        source = _source(code)
        if source and _rewritten(code):
            code = compile_function(*source)
    reads, rebinds, words, dotted, imports = [], set(), set(), [], []
    for part in _parts(code):
        words |= {*part.co_names}
        words |= {one for one in part.co_consts if isinstance(one, str) and one.isidentifier()}
        steps = [one for one in dis.get_instructions(part) if one.opname != "EXTENDED_ARG"]
        for at, (step, after) in enumerate(itertools.pairwise(steps)):
            if step.opname in _READS:
                reads.append(step.argval)
                if after.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    dotted.append((step.argval, after.argval))
            elif step.opname in _REBINDS or (
                step.opname == "STORE_DEREF" and step.argval in code.co_freevars
            ):
                rebinds.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level, names = steps[at - 2].argval, steps[at - 1].argval
                imports.append(("." * level + step.argval, names or ()))
        calls = [one for one in steps if one.opname != "PUSH_NULL"]
        for step, after in itertools.pairwise(calls):
            if step.argval in ("import_module", "__import__") and after.opname == "LOAD_CONST":
                imports.append((str(after.argval), ()))
    texts = {one for part in _parts(code) for one in part.co_consts if isinstance(one, str)}
    unique = tuple(dict.fromkeys(reads))
    sets = frozenset(rebinds), frozenset(words), frozenset(texts)
    return Code(code, source, unique, *sets, tuple(dotted), tuple(imports))


def meaning(code: CodeType) -> tuple[Any, ...]:
    """What the code does, apart from where it stands."""
    constants = [
        meaning(one)
        if isinstance(one, CodeType)
        else sorted(map(repr, one))
        if isinstance(one, frozenset)
        else repr(one.rpartition("<locals>.")[2] if isinstance(one, str) else one)
        for one in code.co_consts
    ]
    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_code, code.co_exceptiontable, constants, names, counts, code.co_flags & ~_NESTED


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for one in code.co_consts:
        if isinstance(one, CodeType):
            yield from _parts(one)


def _rewritten(code: CodeType) -> bool:
    """pytest rewrites `assert` in a test file, into calls that only pytest can serve."""
    return any("@pytest_ar" in part.co_names for part in _parts(code))


def _source(code: CodeType) -> tuple[Any, ...] | None:
    """The file may have been edited since it was imported, so its text has to prove itself."""
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename))
    try:
        nodes, imported = _parsed(text)
    except SyntaxError:
        return None
    flags = code.co_flags & __future__.annotations.compiler_flag
    for node in nodes.get(code.co_firstlineno, ()):
        if getattr(node, "name", "<lambda>") != code.co_name:
            continue
        own = ast.get_source_segment(text, node, padded=not isinstance(node, ast.Lambda))
        source: Any = own, code.co_filename, node.lineno, code.co_qualname, code.co_freevars, flags
        # Python compiles `math.sqrt()` differently if it saw the import, as a notebook's does not.
        for seen in (imported, ()):
            try:
                if _rewritten(code) or meaning(compile_function(*source, imported=seen)) == meaning(
                    code
                ):
                    return source  # type: ignore[no-any-return]
            except SyntaxError:
                break
    return None


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[dict[int, list[Any]], tuple[str, ...]]:
    """A file's functions by their first line, and the names that it imports."""
    found: dict[int, list[Any]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append(node)
    symbols = symtable.symtable(text, "source", "exec").get_symbols()
    return found, tuple(one.get_name() for one in symbols if one.is_imported())
