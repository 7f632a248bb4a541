"""The game says whether it is won. This says which stage of a lost one was not reached."""

import re

from harness import Submission, Verdict

from .game import NOTHING

TREATMENTS = {"isclean": "clean", "ishot": "heat", "iscool": "cool"}


def grade(submission: Submission, goal: str) -> Verdict:
    """`goal` is the game's own, in PDDL."""
    if submission.reward:
        return Verdict("won", True, "the task was done")
    steps = zip(submission.actions, submission.outputs, submission.failed, strict=True)
    done = [
        action["args"].get("command", "").strip().lower()
        for action, output, failed in steps
        if not (failed or output.startswith(NOTHING))
    ]
    why = "its actions are too long to tell why" if submission.abridged else missed(goal, done)
    return Verdict("won", False, f"the task was not done: {why}", {"goal": goal, "commands": done})


def missed(goal: str, commands: list[str]) -> str:
    """In words that name no object and no place."""
    kinds = re.findall(r"\(objecttype \?\w+ (\w+)type\)", goal)
    thing = rf"({next(kind for kind in kinds if 'lamp' not in kind)} \d+)"

    def things(pattern: str) -> set[str]:
        return {found[1] for one in commands if (found := re.match(pattern, one))}

    if not things(f"take {thing}"):
        return "no object of the kind that it asks for was picked up"
    if "istoggled" in goal:
        if not things(r"use (\w*lamp)"):
            return "no lamp was turned on"
        return "the object was never held beside the lit lamp"
    for fact, verb in TREATMENTS.items():
        if f"({fact} " in goal and not things(f"{verb} {thing}"):
            return "the object was never cleaned, heated or cooled as it asks"
    home = re.findall(r"\(receptacletype \?\w+ (\w+)type\)", goal)[0]
    placed = things(rf"(?:put|move) {thing} (?:in/on|to) {home} \d")
    if len(placed) < len(kinds):
        return f"{len(placed)} of {len(kinds)} objects were put in the kind of place that it names"
    return "the objects were not all in one such place, and in the right state, at once"
