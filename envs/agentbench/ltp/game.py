"""One puzzle, by AgentBench v0.2's rules."""

import math
import re
from collections import Counter
from typing import Any

from harness import Hosted, ToolResult, tool
from harness.models.consult import Messages

from . import heuristic, prompts

ROUNDS = 25
MAX_QUESTION = 2000
OFF_TOPIC = "Stay with this story, and ask something that can be answered with yes or no."
IN_THE_STORY = "The story says that already. Ask something else."
_SHOWN = {True: "Yes.", False: "No.", None: "Irrelevant."}
_LEAVING = re.compile(r"(new|other) (story|game|question|round)|Great job|further question")
# In place of the agent's words, in a request that is otherwise the same. A model that refuses the
# puzzle itself, as many are about a death, is no fault of the agent's.
_QUESTION, _FINDING = "Does the story have a beginning?", "The story has a beginning."
_LEAD = re.compile(
    r"\A[\W_]*(?:(?:the |my )?(?:final )?"
    r"(?:answer|reply|response|verdict|host|note)(?: is)?[\W_]+)?"
)
_IRRELEVANT = (
    r"irrelevant|unrelated|unimportant|(?:not|n't) (?:\w+ )?(?:relevant|related|important|matter)"
)
# "No healthy upstream", "Not found" and "Yesterday" have only the first letters of a ruling.
_YES_OR_NO = re.compile(
    r"yes(?![a-z])|no(?:pe|body|thing|ne| one)(?![a-z])"
    r"|no(?:[*_ ]*(?:[^\w ]|$)| (?:s?he|it|they|there|that|this|the|his|her|i|you|not|but|and)\b)"
    r"|not (?:really|exactly|quite|necessarily|entirely|directly|at all|true|correct|so|in|that)\b"
    rf"|{_IRRELEVANT}"
)
# Rulings that upstream counts as neither, and the call for a guess that the host is told to make.
_NEITHER = re.compile(
    r"\A(?:maybe|perhaps|possibly|probably|partly|partially|unknown|unclear)\b"
    r"|\A(?:(?:that|it|you)(?: is|'s| are|'re) )?(?:not |in)?(?:correct|right|true|false|wrong)\b"
    rf"|{_IRRELEVANT}|\bguess|\byes\b|\bno[*_]*(?:[.,!]|$)"
)
# What a gateway, or a model that declines, says in place of a reply.
_NOTICE = re.compile(
    r"\A\W*error\b|<html|<!doctype|\b(?:service|server|model|temporarily) (?:\w+ ){0,2}"
    r"(?:unavailable|overloaded|busy|error)|try (?:again )?later|rate.?limit|too many requests"
    r"|bad gateway|(?:gateway|request) time|healthy upstream|\bquota\b|api key"
    r"|content (?:policy|filter)"
    r"|\bi(?: can(?:no|.)t|(?: a|.)m (?:unable|not able) to) (?:help|assist|comply)"
)
_STRIKES = 3  # upstream counts 2 for each, and stops at 5


def points(text: str) -> list[str]:
    """A cell's lines, without their numbers or dashes."""
    lines = filter(None, map(str.strip, text.split("\n")))
    return [one.partition(" ")[2] if "." in one[1:3] or one[0] == "-" else one for one in lines]


def verdict_of(reply: str) -> bool | None:
    """By its first letters, so "Not relevant" is a no. Markdown or a label may come before."""
    said = _LEAD.sub("", reply.lower())
    return True if said.startswith("yes") else False if said.startswith("no") else None


def is_ruling(reply: str) -> bool:
    """Whether the host has ruled at all. Only then does `verdict_of` mean anything."""
    said = _LEAD.sub("", reply.lower().replace("\u2019", "'"))
    if verdict_of(reply) is not None:
        return bool(_YES_OR_NO.match(said))
    return bool(_NEITHER.match(said) or (_NEITHER.search(said) and not _NOTICE.search(said)))


def _shown(reply: str) -> str:
    """Upstream counts "Not relevant" as a no, but its agent reads those words, and so does ours."""
    if verdict_of(reply) is False and re.match(_IRRELEVANT, _LEAD.sub("", reply.lower())):
        return "Not relevant."
    return _SHOWN[verdict_of(reply)]


def bleu(reference: str, text: str) -> float:
    """Unigram BLEU over characters."""
    if not text:
        return 0.0
    precision = (Counter(text) & Counter(reference)).total() / len(text)
    return precision * min(1.0, math.exp(1 - len(reference) / len(text)))


class Puzzle(Hosted):
    """One game: what the player has found out, and the points that are still open."""

    without_model = "The host is a heuristic: pass --host-model for a language model."

    def __init__(self, secret: dict[str, Any], seed: int) -> None:
        self.puzzle = secret
        self.open = points(secret["truth_points"])
        self.strikes = 0
        self.known: list[str] = []  # a statement for each yes or no
        self.since_hit: list[str] = []

    @tool
    def ask(self, question: str) -> ToolResult:
        """Ask the host one question. It answers yes, no or irrelevant.

        Args:
            question: One line, which can be answered with yes or no.
        """
        question = question.split("\n")[0].strip()[:MAX_QUESTION]
        if _LEAVING.search(question):
            self.strikes += 1
            return ToolResult(OFF_TOPIC, done=self.strikes >= _STRIKES)
        if self._repeats_the_story(question):
            return ToolResult(IN_THE_STORY)
        # Upstream skips the points that are longer than the question.
        within = [point for point in self.open if len(point) <= len(question.replace("?", ""))]
        if self.has_model:
            reply, hit = self._by_model(question, within)
        else:
            started = len(self.open) < len(points(self.puzzle["truth_points"]))
            verdict, hit = heuristic.rule(self.puzzle, question, within, started)
            reply = _SHOWN[verdict]
        if hit is not None:
            self.open.remove(hit)
        # A model can be talked into telling the truth, so only upstream's protocol shows its words.
        shown = reply if self.protocol == "agentbench" else _shown(reply)
        return ToolResult(shown, reward=(hit is not None) / self.puzzle["lines"])

    def is_sound(self, messages: Messages, reply: str) -> bool:
        """Whether a reply has the form that was asked for, and is no notice of an outage."""
        asked = messages[-1]["content"]
        if asked.endswith(prompts.ASKING) or prompts.COVERING in asked:
            return is_ruling(reply)
        # A statement has no set form, and may speak of an outage if its question did.
        return not _NOTICE.search(reply.lower()) or any(
            _NOTICE.search(line) for line in asked.lower().split("\n")
        )

    def _repeats_the_story(self, question: str) -> bool:
        """Upstream's test knows only single points. A quotation of any length is ours."""
        story, told = self.puzzle["story"], points(self.puzzle["story_points"])
        quoted = _words(question)
        if quoted.count(" ") > 4 and any(quoted in _words(one) for one in (story, " ".join(told))):
            return True
        return any(bleu(point, question.replace("?", ".")) > 0.85 for point in told)

    def _by_model(self, question: str, within: list[str]) -> tuple[str, str | None]:
        harmless = prompts.answer(self.puzzle, [], _QUESTION)
        reply = self.consult(prompts.answer(self.puzzle, self.known, question), harmless)
        if (verdict := verdict_of(reply)) is None:
            return reply, None
        statement = self._say(*(prompts.statement(one, verdict) for one in (question, _QUESTION)))
        self.known.append(statement)
        self.since_hit.append(statement)
        merged = statement
        if self.since_hit[1:]:
            merged = self._say(prompts.merge(self.since_hit), prompts.merge([_FINDING] * 2))
        for point in within:
            if verdict_of(
                self._say(prompts.covers(point, merged), prompts.covers(point, _FINDING))
            ):
                self.since_hit = []
                return reply, point
        return reply, None

    def _say(self, prompt: str, harmless: str) -> str:
        real, control = ([{"role": "user", "content": text}] for text in (prompt, harmless))
        return self.consult(real, control)[:MAX_QUESTION]


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "
