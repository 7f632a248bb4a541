"""One model plans; an executor, which may be any agent, carries out each plan and reports."""

import contextlib
import json
from typing import Any

from harness import Context, Model
from harness.errors import Undecided
from harness.models.provider import ContextOverflow
from harness.models.reading import Filtered
from harness.runs import agent

from .chat import NO_ACTION, Chat, Message, ModelWithNote, clip, prompted, said, turns
from .replies import final_answer
from .settings import checked, count, prompt

_PLAN = """You plan, and an executor acts. Reply with a short, concrete plan for the next part of \
the work. The executor sees the task and that plan alone, and reports back. Its tools:
{tools}"""
_FINISH = """When the reports show that the work is done, reply with no plan, but with:

Final Answer: <the answer alone, or done if none is asked for>"""
_BRIEF = """{task}

Of that task, carry out only the plan below. Then report what you did and found, as your final \
answer: it goes to the planner.

The plan:
{plan}"""
_LAST = "\n\nNo more plans can be carried out. Give the Final Answer now."
_HAND_BACK = {
    "name": "submit",
    "description": "Report to the planner.",
    "parameters": {"type": "object", "properties": {"answer": {"type": "string"}}},
}
_STEP_CHARACTERS = 2000


class LLMPlanner:
    """`max_iterations` counts plans. `settings` go to the planner's calls and to the executor."""

    needs_model = True

    def __init__(
        self,
        *,
        executor: Any = "react",
        executor_model: str | None = None,
        executor_api_base: str | None = None,
        max_iterations: int = 10,
        executor_iterations: int = 10,
        vision: bool | None = None,
        system_prompt: str | None = None,
        **settings: Any,
    ) -> None:
        self.max_iterations = count("max_iterations", max_iterations) or 10
        self.system_prompt, self.settings = prompt(system_prompt), checked(settings)
        if isinstance(executor, str):
            own = {"max_iterations": count("executor_iterations", executor_iterations)}
            built_in = {**own, "vision": vision, **settings}
            executor = agent.load(executor, {} if ":" in executor else built_in).make()
        self.executor, self._executor_model = executor, (executor_model, executor_api_base)

    def run(self, env: Any, model: Model, context: Context) -> None:
        """Plan, and hand each plan to the executor, until there is an answer or no turn is left."""
        task, info = env.reset()
        work, model = _Delegated(env, info), prompted(model, self.system_prompt)
        name, api_base = self._executor_model
        acting = model.using(name, api_base) if name else model
        tools = [tool["function"] for tool in info["tools"]]
        rules = _PLAN.format(tools="\n".join(json.dumps(t) for t in tools if t["name"] != "submit"))
        # Under a text protocol only the executor speaks, so only it can end the episode.
        spoken = "messages" in info
        chat = Chat(model, rules if spoken else f"{rules}\n\n{_FINISH}", task, self.settings)
        for turn in turns(self.max_iterations + (not spoken)):
            while (call := chat.ask()).cut:
                chat.add_cut(call)
            plan = call.text
            if not spoken and (answer := final_answer(plan)) is not None:
                return work.submit(answer)
            if turn == self.max_iterations:
                return
            work.begin(_BRIEF.format(task=task, plan=plan))
            steered = ModelWithNote(acting, f"Follow this plan:\n{plan}") if spoken else acting
            if plan.strip():
                self._execute(work, steered, context)
            if work.over:
                return
            report = work.report() if plan.strip() else "That reply held no plan."
            last = _LAST * (turn == self.max_iterations - 1 and not spoken)
            chat.add(said(call), {"role": "user", "content": report + last})

    def _execute(self, work: "_Delegated", model: Any, context: Context) -> None:
        try:
            with contextlib.suppress(ContextOverflow):  # the planner can ask for less
                agent.run(self.executor, work, model, context)
        except Filtered as error:  # the executor's task holds the policy's own plan
            raise Undecided(str(error)) from None


class _Delegated:
    """The env as an executor meets it: the plan is its task, and `submit` hands back."""

    def __init__(self, env: Any, info: Message) -> None:
        self._env, self._info = env, info
        self._submits = any(tool["function"]["name"] == "submit" for tool in info["tools"])
        self.over = False
        self.begin("")

    def begin(self, brief: str) -> None:
        self._brief = brief
        self._lines: list[str] = []

    def reset(self, **ignored: Any) -> tuple[str, Message]:
        return self._brief, self._offered(self._info)

    def step(self, action: Any) -> tuple[str, float, bool, bool, Message]:
        call = action
        if isinstance(action, str) and "messages" not in self._info:
            with contextlib.suppress(ValueError, RecursionError):
                call = json.loads(action, strict=False)
        if isinstance(call, dict) and call.get("tool") == "submit":
            told = call["args"].get("answer") if isinstance(call.get("args"), dict) else None
            self._lines.append(f"The executor reports: {clip(str(told), 4 * _STEP_CHARACTERS)}")
            return "Reported.", 0.0, True, False, self._offered(self._info)
        observation, reward, terminated, truncated, self._info = self._env.step(action)
        self.over = terminated or truncated
        did = call if isinstance(call, str) else json.dumps(call, default=str)
        did, seen = (clip(text, _STEP_CHARACTERS) for text in (did, observation))
        self._lines.append(f"> {did}\n{seen}" if did else NO_ACTION)
        return observation, reward, terminated, truncated, self._offered(self._info)

    def report(self) -> str:
        return "\n\n".join(["The executor's steps:", *(self._lines or ["None."])])

    def submit(self, answer: str) -> None:
        if self._submits:
            self._env.step({"tool": "submit", "args": {"answer": answer}})

    def _offered(self, info: Message) -> Message:
        tools = [tool for tool in info["tools"] if tool["function"]["name"] != "submit"]
        return info | {"tools": [*tools, {"type": "function", "function": _HAND_BACK}]}
