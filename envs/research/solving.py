"""Play a family's solver through the same steps, files and budget that an agent has.

A solver is a module in the family's `solvers` package, with a function `act()`. That runs in the
sandbox's working folder, in a new process each time, and returns the next call of a tool as
(name, arguments), or None when it is done.
"""

import ast
import importlib.util
import inspect
import json
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness import Env

_FOLDER = "/tmp/solver"
_PACKAGE = __name__.rpartition(".")[0]
# A long argument would be cut from the step's output, so it goes in a file, which any lab takes.
_ACT = """
import json, {module} as solver
call = solver.act()
for name, value in call[1].items() if call else ():
    if len(json.dumps(value)) > 4000:
        call[1][name] = name + ".request.json"
        with open(call[1][name], "w") as file:
            json.dump(value, file)
print(json.dumps(call))
"""


def module_of(family: str, solver: str) -> str:
    """The full name of a family's `recipe` or `oracle`."""
    return f"{_PACKAGE}.{family}.solvers.{solver}"


def sources(module: str) -> dict[str, str]:
    """{path: text} of a solver, and of every module that it reaches by `from . import module`
    or `from .module import name`. A package's `__init__` is left out. A module's `FILES` names
    other files in its folder that go with it."""
    found, todo = {}, [module]
    for name in todo:
        code = importlib.import_module(name)
        path = f"research{name.removeprefix(_PACKAGE).replace('.', '/')}.py"
        if path in found:
            continue
        found[path] = inspect.getsource(code)
        for file in getattr(code, "FILES", ()):
            beside = Path(inspect.getfile(code)).with_name(file)
            found[f"{path.rpartition('/')[0]}/{file}"] = beside.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(found[path])):
            if isinstance(node, ast.ImportFrom) and node.level:
                relative = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(relative, code.__package__)
                is_package = hasattr(importlib.import_module(base), "__path__")
                todo += [f"{base}.{one.name}" for one in node.names] if is_package else [base]
    return found


def play(family: str, solver: str, env: "Env") -> None:
    """Type the solver into the sandbox, then make each call that it asks for, and submit."""
    module = module_of(family, solver)
    typed = "".join(
        f"install -D /dev/stdin {_FOLDER}/{path} <<'END_OF_FILE'\n{text}END_OF_FILE\n"
        for path, text in sources(module).items()
    )
    program = _ACT.format(module=f"research{module.removeprefix(_PACKAGE)}")
    command = f"PYTHONPATH={_FOLDER}:$PYTHONPATH OMP_NUM_THREADS=1 python3 -c '{program}'"
    while not env.trajectory.status:  # the limit on steps bounds it
        info = env.step({"tool": "bash", "args": {"command": typed + command}})[4]
        if info.get("exit_code") or env.trajectory.status:
            return
        name, arguments = json.loads(info["output"].splitlines()[-1]) or ("submit", {})
        env.step({"tool": name, "args": arguments})
        typed = ""
