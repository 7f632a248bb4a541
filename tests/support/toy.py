"""A game with a secret, a random generator and a service. It ends itself, and its text protocol
gives the model a fresh history on each call."""

import random
import re
import socket

from harness import Limits, Secret, Service, Task, TextProtocol, Toolkit, ToolResult, Verdict, tool

PORT = 7000
# It counts connections in memory alone, until it is told to save.
TALLY = f"""exec python3 -c '
import os, socket
count = int(open("/tmp/tally").read()) if os.path.exists("/tmp/tally") else 0
server = socket.create_server(("127.0.0.1", {PORT}))
while True:
    with server.accept()[0] as client:
        word = client.recv(9).strip()
        count += word == b"add"
        if word == b"save":
            with open("/tmp/tally", "w") as file:
                file.write(str(count))
        client.sendall(b"%d" % count)
'"""


def ask_tally(word):
    with socket.create_connection(("127.0.0.1", PORT)) as connection:
        connection.sendall(word)
        return int(connection.recv(9))


class Safe(Toolkit):
    def __init__(self, secret, seed):
        self.dice = random.Random(seed)
        self.motto, self.code, self.open = secret["motto"], self.dice.randrange(100), False

    @tool
    def guess(self, number: int) -> ToolResult:
        """Try a code.

        Args:
            number: From 0 to 99.
        """
        ask_tally(b"add")
        if number == self.code:
            self.open = True
            return ToolResult(f"open: {self.motto}", reward=0.25, done=True)
        return ToolResult("higher" if number < self.code else "lower")

    @tool
    def roll(self) -> int:
        """Roll a die with a million sides."""
        return self.dice.randrange(10**6)


def grade(submission, reference):
    guesses = ask_tally(b"get")  # the service is still up
    return [
        Verdict("open", submission.toolkit(Safe).open),
        Verdict("quick", guesses <= reference, f"{guesses} guesses", axis="efficiency"),
    ]


def solve(env):
    low, high, done = 0, 99, False
    while not done:
        middle = (low + high) // 2
        hint, _, done, _, _ = env.step({"tool": "guess", "args": {"number": middle}})
        low, high = (middle + 1, high) if hint == "higher" else (low, middle - 1)


class Amnesia(TextProtocol):
    name = "amnesia"
    rounds = 10

    def opening(self, prompt, info):
        self.low, self.high = 0, 99
        return super().opening(prompt, info)

    def parse(self, reply):
        if reply == "I give up":
            return None
        if not (found := re.search(r"\d+", reply)):
            return "Say a number."
        self.last = int(found[0])
        return {"tool": "guess", "args": {"number": self.last}}

    def observe(self, observation, info):
        if observation == "higher":
            self.low = self.last + 1
        elif observation == "lower":
            self.high = self.last - 1
        return observation

    def window(self, history):
        return [{"role": "user", "content": f"Name a code from {self.low} to {self.high}."}]


def _tell(word):
    return f"exec 3<>/dev/tcp/127.0.0.1/{PORT} && echo {word} >&3 && cat <&3"


MOTTO = "xyzzy-plugh-1987"
TASK = Task(
    id="safe",
    prompt="Open the safe.",
    tools=[Safe],
    submit=False,
    services=[Service(start=TALLY, ready=_tell("get"), snapshot=_tell("save"))],
    limits=Limits(steps=20),
    protocols={"amnesia": Amnesia},
    secret=Secret(grader=grade, reference=7, state={"motto": MOTTO}, solution=solve),
)


def code(seed):
    return random.Random(seed).randrange(100)
