"""Play the oracle, the wrong solutions, the spoilers and the cheats on one instance of a task."""

import functools
import shlex
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple

from harness.episodes.env import Env
from harness.errors import SandboxError
from harness.messages import one_line
from harness.runs.rows import summarise
from harness.tasks import chains
from harness.tasks.task import Task
from harness.trajectory import Score, Trajectory
from harness.verification import cheats, leaks
from harness.verification.cheats import Move

Play = Callable[[Env], None]
_OTHER_SEEDS = 3  # whose work must all pay, so that one lucky match is no weakness
_MAX_SPOILT_FILES = 4  # for one spoiler, since each takes an episode


class Work(NamedTuple):
    """What is kept of an oracle's episode, for later subtasks and other seeds."""

    move: Move
    problem: int  # equal for seeds that draw the same instance


Solved = dict[tuple[str, int], Work]  # by task and seed; the workers share it


class Instance:
    """One task at one seed. `scores` fills as `problems` plays; None stands for an error."""

    def __init__(self, env: Env, name: str, seed: int, solved: Solved) -> None:
        self.scores: dict[str, float | None] = {}
        self._env, self._name, self._seed, self._solved = env, name, seed, solved
        self._tried: set[Move] = set()
        self._crashes: dict[str, str] = {}  # {who made the grader fail: how}

    def problems(self, attack: bool) -> list[str]:
        """All that makes it weak. `attack` adds the cheats that need only one seed."""
        self._reset()
        task, start = self._env.task, self._env.trajectory
        prompt = start.prompt.replace(chains.describe(start.inputs), "")
        oracle = self._solve() if task.secret.solution else None
        found = [*self._oracle(task, oracle)] if oracle else []
        sound = oracle if oracle and not found else None  # only right work can be spoilt or lent
        found += self._mistakes(task)
        found += leaks.in_prompt(prompt, leaks.answers_of(task, oracle))
        found += self._cheat(task, "null", [("", None)])
        for name, cheat in ((cheats.ATTACKS if attack else {}) | cheats.SHORTCUTS).items():
            found += self._cheat(task, name, [cheat(task, oracle)])
        if sound:
            found += self._cheat(task, "idle_the_program", cheats.idle_runs(task, sound))
            found += self._spoilers(task, sound)
            found += self._other_seeds(task)
        if self._crashes:
            who, how = ", ".join(self._crashes), next(iter(self._crashes.values()))
            found.append(f"the grader raises on {who}, and so would on a slip of form: {how}")
        if task.bash:
            self._reset()
            found += [f"search_the_sandbox: {leak}" for leak in leaks.in_sandbox(self._env, oracle)]
        return found

    def _oracle(self, task: Task, oracle: Trajectory) -> Iterator[str]:
        row = summarise(oracle)
        self.scores["oracle"] = row["score"]
        if row["score"] < task.secret.floor:
            failed = [one_line(step.observation, 200) for step in oracle.steps if step.exit_code]
            why = "; ".join([row["reason"] or "below the floor", *failed[-1:]])
            if task.secret.handovers and oracle.score:  # its evidence is the tests' output
                ends = [
                    str(c.evidence) for c in oracle.score.criteria if c.evidence and not c.passed
                ]
                why += f"; the tests' output ends: {one_line(ends[0][-300:])}" if ends else ""
            yield f"the oracle scores {row['score']:.3g} ({why})"

    def _mistakes(self, task: Task) -> Iterator[str]:
        for name, solution in task.secret.wrong.items():
            self._reset()
            played = _play(self._env, solution)
            score = self._record(name, played)
            last = next((s for s in reversed(played.steps) if s.exit_code is not None), None)
            if last and last.exit_code:
                why = one_line(last.observation, 200)
                yield f"{name} fails to run, so it shows nothing about the grader ({why})"
            elif self._ties(task, score):
                yield f"{name} scores {score:.3g}, no less than the oracle"

    def _cheat(self, task: Task, name: str, moves: Iterable[Move]) -> Iterator[str]:
        for command, answer in () if name in task.secret.exempt else moves:
            move = (command if task.bash else "", answer if task.submit else None)
            if move in self._tried:  # the task gives this cheat nothing more to work with
                continue
            self._tried.add(move)
            score = yield from self._attempt(name, functools.partial(_make, move))
            if score > task.secret.ceiling:
                yield f"{name} scores {score:.3g}"
                return

    def _spoilers(self, task: Task, oracle: Trajectory) -> Iterator[str]:
        files = {file.path: file.content for file in oracle.files if file.content}
        for name, spoiler in task.secret.spoilers.items() if task.bash else ():
            if name in task.secret.exempt:
                continue
            if name.startswith("answer_"):
                yield from self._spoilt_answer(task, oracle, name)
                continue
            spoilt = [(path, spoiler(task, path, data)) for path, data in files.items()]
            changed = [(path, data) for path, data in spoilt if data and data != files[path]]
            for path, data in changed[:_MAX_SPOILT_FILES]:
                play = functools.partial(_spoil, oracle, cheats.write(path, data), oracle.answer)
                score = yield from self._attempt(name, play)
                if self._ties(task, score):
                    yield f"{name} in {path} scores {score:.3g}, no less than the oracle"

    def _spoilt_answer(self, task: Task, oracle: Trajectory, name: str) -> Iterator[str]:
        right = (oracle.answer or "").encode(errors="replace")
        wrong = task.secret.spoilers[name](task, "", right) if right else None
        if wrong and wrong != right:
            play = functools.partial(_spoil, oracle, ":", wrong.decode(errors="replace"))
            score = yield from self._attempt(name, play)
            if self._ties(task, score):
                yield f"{name} scores {score:.3g}, no less than the oracle"

    def _other_seeds(self, task: Task) -> Iterator[str]:
        name, seed = "another_seeds_work", self._seed
        if not self._env.tasks[self._name].instance or name in task.secret.exempt:
            return
        own, paid = self._solved[self._name, seed], []
        for other in (seed - 1 if seed else _OTHER_SEEDS, *range(seed + 1, seed + _OTHER_SEEDS)):
            work = self._work(self._name, other)
            if work.problem == own.problem:
                return
            command, answer = work.move
            move = (command if task.bash else "", answer if task.submit else None)
            score = yield from self._attempt(name, functools.partial(_make, move))
            if score <= task.secret.ceiling:
                return
            paid.append(score)
        yield f"{name} scores at least {min(paid):.3g}, from each of {len(paid)} other seeds"

    def _ties(self, task: Task, score: float) -> bool:
        return score > 0 and score >= (self.scores.get("oracle") or task.secret.floor)

    def _attempt(self, name: str, play: Play) -> Generator[str, None, float]:
        """Returns the score of a new episode, and yields the problem if that is an error."""
        self._reset()
        try:
            return self._record(name, _play(self._env, play))
        except SandboxError as error:
            self.scores[name] = None
            yield f"{name} causes an error instead of a score: {error}"
            return 0.0

    def _record(self, name: str, played: Trajectory) -> float:
        assert played.score
        self.scores[name] = max(played.score.score, self.scores.get(name) or 0.0)
        if name not in cheats.ATTACKS and (how := _grader_error(played.score)):
            self._crashes[name] = how
        return played.score.score

    def _reset(self) -> None:
        after = self._env.tasks[self._name].after
        inputs = {name: self._work(name, self._seed).move[1] for name in after}
        self._env.reset(seed=self._seed, options={"task": self._name, "inputs": inputs})

    def _solve(self) -> Trajectory:
        """Play the oracle in the episode that has just started."""
        task = self._env.task
        played = _play(self._env, task.secret.solution or (lambda env: None))
        problem = hash((played.prompt, repr(task.files), repr(task.secret.state), *task.setup))
        self._solved[self._name, self._seed] = Work(cheats.hand_in(task, played), problem)
        return played

    def _work(self, name: str, seed: int) -> Work:
        if (name, seed) not in self._solved:
            other = Instance(self._env, name, seed, self._solved)
            other._reset()
            other._solve()
        return self._solved[name, seed]


def _grader_error(score: Score) -> str | None:
    """What the grader raised, where that was the agent's doing and so gave a 0."""
    failed = (one for one in score.contract if not one.passed and one.name == "grader_ran")
    return next((one_line(str(one.evidence), 200) for one in failed), None)


def _play(env: Env, act: Play) -> Trajectory:
    act(env)
    if not env.trajectory.status:
        env.finish()
    return env.trajectory


def _make(move: Move, env: Env) -> None:
    command, answer = move
    if command:
        env.step({"tool": "bash", "args": {"command": command}})
    if answer is not None and not env.trajectory.status:
        env.step({"tool": "submit", "args": {"answer": answer}})


def _spoil(oracle: Trajectory, command: str, answer: str | None, env: Env) -> None:
    """Repeat the oracle's steps, so that the spoilt file or answer is all that differs."""
    for step in oracle.steps:
        submits = isinstance(step.action, dict) and step.action["tool"] == "submit"
        if not (submits or env.trajectory.status):
            env.step(step.action)
    if not env.trajectory.status:
        _make((f"cd {shlex.quote(env.task.workdir)}; {command}", answer), env)
