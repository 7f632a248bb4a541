"""Show an execution contract to the agent, and judge it from what the guest observed."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from harness.guest.files import MAX_ENTRIES, OVERFLOW
from harness.guest.launches import READER_LEFT, SERVING
from harness.sandbox.base import Message
from harness.tasks.task import Contract
from harness.trajectory import Clause, Criterion

# Starts the reason of a clause that could not be watched. Clients of /bench go by it.
UNOBSERVED = "not observed"


def describe(contract: Contract) -> str:
    """The text that follows the prompt; empty if there is no clause."""
    lines = [f"Create the file `{path}`, with exactly that name." for path in contract.files]
    lines += [f"Leave `{path}` unchanged." for path in contract.unchanged]
    lines += [_demand(name, contract) for name in contract.programs]
    if contract.no_stray_files:
        allowed = ", ".join(f"`{pattern}`" for pattern in contract.allow)
        lines.append(
            f"Leave no other new file in the workspace{allowed and ', except ' + allowed}."
        )
    if not lines:
        return ""
    heading = "\n\nExecution contract (the harness observes each clause; breaking one scores 0):"
    return "\n- ".join([heading, *lines])


def judge(contract: Contract, seen: Message) -> list[Criterion]:
    """`seen` is the guest's reply to `finish`."""
    before, after = seen["before"], seen["after"]
    clauses = [_exists(path, after.get(path)) for path in contract.files]
    clauses += [_unchanged(path, before, after) for path in contract.unchanged]
    clauses += [_ran(name, contract, seen["launches"][name]) for name in contract.programs]
    if contract.no_stray_files:
        clauses.append(_no_strays(contract, before, after))
    return clauses


def clause(name: str, problem: str | None, fine: str, evidence: Any) -> Criterion:
    """A grounding criterion that fails with `problem`, or else passes with the reason `fine`."""
    score, reason = float(not problem), problem or fine
    return Criterion(name=name, axis="grounding", score=score, reason=reason, evidence=evidence)


def _own(kind: Clause, subject: str, problem: str | None, fine: str, evidence: Any) -> Criterion:
    name = f"{kind}:{subject}" if subject else kind
    return clause(name, problem, fine, evidence).model_copy(update={"clause": kind})


def _exists(path: str, entry: Message | None) -> Criterion:
    problem = None
    if not entry:
        problem = f"{path} does not exist"
    elif entry["kind"] != "file":
        problem = f"{path} is not a regular file"
    elif not entry["size"]:
        problem = f"{path} is empty"
    return _own("file", path, problem, f"{path} exists", entry)


def _unchanged(path: str, before: Message, after: Message) -> Criterion:
    names = [name for name in before | after if name == path or name.startswith(path + "/")]
    changed = [name for name in names if before.get(name) != after.get(name)]
    evidence = {
        n: {"before": before.get(n), "after": after.get(n)} for n in (changed or names)[:10]
    }
    problem = f"{changed[0]} was changed" if changed else None
    return _own("unchanged", path, problem, f"{path} is as it was", evidence)


def _exit_codes(name: str, contract: Contract) -> list[str]:
    return [str(code) for code in (contract.exit_codes or {}).get(name, [0])]


def _demand(name: str, contract: Contract) -> str:
    codes = " or ".join(_exit_codes(name, contract))
    return (
        f"Run `{name}`. A run that fails or is cut short does not count (exit code {codes} does)."
    )


def _ran(name: str, contract: Contract, launches: Message) -> Criterion:
    outcomes, problem = launches["outcomes"], None
    if not launches["count"]:
        problem = f"{name} was never launched"
    elif not outcomes.keys() & {*_exit_codes(name, contract), *READER_LEFT, SERVING}:
        how = f"exit code {', '.join(outcomes)}" if outcomes else "it was still running"
        problem = f"{name} was launched, but no run of it succeeded ({how})"
    evidence = {key: launches[key] for key in ("path", "sha256", "count", "outcomes", "runs")}
    return _own("ran", name, problem, f"{name} ran", evidence)


def _no_strays(contract: Contract, before: Message, after: Message) -> Criterion:
    new = [name for name in after if name not in before]
    wanted = {*contract.files, *(n for n in new if any(fnmatchcase(n, p) for p in contract.allow))}
    wanted |= {str(parent) for name in wanted for parent in PurePosixPath(name).parents}
    strays = [name for name in new if name not in wanted]
    problem = f"stray: {', '.join(strays[:5])}" if strays else None
    if OVERFLOW in after:
        problem = f"the workspace holds too much to list (the limit is {MAX_ENTRIES} entries)"
    return _own("no_stray_files", "", problem, "no stray files", {"stray": strays[:50]})
