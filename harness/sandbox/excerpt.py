"""The part of a module that a tool or a grader needs. The rest may hold answers, or start a run."""

import ast
import inspect
import symtable
import sys
from collections.abc import Iterator
from types import ModuleType

from harness.errors import UsageError

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_IMPORTS = ast.Import | ast.ImportFrom
_SCOPES = ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def of(module: ModuleType, wanted: set[str]) -> str:
    """The statements at a module's top that make or change `wanted`, and whatever those use."""
    try:
        body = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):
        names = ", ".join(sorted(wanted))
        raise UsageError(f"{names} runs in the sandbox, so it must be defined in a file.") from None
    body = [one for one in body if not _is_main(one)]
    fixed = {name for one in body if isinstance(one, _IMPORTS) for name in _binds(one)}
    # What a function of this module changes, a call of it changes too.
    effects = {one.name: _effects(one) for one in body if isinstance(one, ast.FunctionDef)}
    touched = [
        set(_binds(one)) | (set(_changes(one, effects)) - fixed - effects.keys()) for one in body
    ]
    todo = {n for n, one in enumerate(body) if not isinstance(one, _IMPORTS)}
    while found := {n for n in todo if touched[n] & wanted}:
        todo -= found
        wanted = wanted.union(*(_uses(body[n]) for n in found))
    kept = [one for n, one in enumerate(body) if n not in todo and _trim(one, wanted)]
    return ast.unparse(ast.Module(kept, []))


def _is_main(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _trim(statement: ast.stmt, wanted: set[str]) -> bool:
    """Cut an import down to the wanted names, and say whether anything is left."""
    if not isinstance(statement, _IMPORTS):
        return True
    source = getattr(statement, "module", None) or ""
    if statement.names[0].name == "*":
        return bool(wanted & set(dir(sys.modules.get(source))))
    if source != "__future__":
        statement.names = [alias for alias in statement.names if _bound(alias) in wanted]
    return bool(statement.names)


def _bound(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """A statement's nodes, less those in scopes of their own."""
    yield node
    if not isinstance(node, _DEFINITIONS | _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _executed(child)


def _binds(statement: ast.stmt) -> Iterator[str]:
    for node in _executed(statement):
        if isinstance(node, _DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield _bound(node)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id


def _changes(statement: ast.stmt, effects: dict[str, set[str]]) -> Iterator[str]:
    """As in `table[key] = value`, `table.update(more)`, `fill(table)` and `@register`."""
    for node in _executed(statement):
        targets: list[ast.expr] = []
        if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            targets = [node]
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            targets = [call.func, *(call.args if _root(call.func) in effects else ())]
        elif isinstance(node, _DEFINITIONS):
            yield from (n for one in node.decorator_list for n in effects.get(_root(one), ()))
        for name in map(_root, targets):
            yield from effects.get(name, [name])


def _effects(function: ast.FunctionDef) -> set[str]:
    inner = [node for node in ast.walk(function) if isinstance(node, ast.stmt)]
    declared = {name for node in inner if isinstance(node, ast.Global) for name in node.names}
    return declared | {name for node in inner for name in _changes(node, {})} & _uses(function)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _uses(statement: ast.stmt) -> set[str]:
    """The module's names that it reads. A function's locals and a loop's variables are its own."""
    tables, found = [symtable.symtable(ast.unparse(statement), "excerpt", "exec")], set()
    for table in tables:
        tables += table.get_children()
        # In a class, a name may be read from the module before the class has its own.
        anywhere = table.get_type() != "function"
        symbols = (one for one in table.get_symbols() if anywhere or one.is_global())
        found |= {one.get_name() for one in symbols if one.is_referenced()}
    loops = [node.target for node in _executed(statement) if isinstance(node, ast.For)]
    return found - {one.id for loop in loops for one in ast.walk(loop) if isinstance(one, ast.Name)}
