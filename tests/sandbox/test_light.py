"""The guest's light stand-ins agree with the modules that they replace."""

import json
import random

import pytest

import harness
from harness.guest import light
from support.helpers import submit


def value(rng, depth=3):
    text = "".join(rng.choices('a"\\\n\0Å材\udc80😀', k=rng.randrange(5)))
    plain = [None, True, text, rng.randint(-(10**30), 10**30), rng.random() * 1e-9, float("-inf")]
    if not depth or rng.random() < 0.3:
        return rng.choice(plain)
    parts = [value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice([parts, tuple(parts), dict(zip(plain, parts, strict=False))])


def test_json_is_written_and_read_as_by_the_library():
    rng = random.Random(0)
    for _ in range(500):
        text = json.dumps(one := value(rng))
        assert light.dumps(one) == text
        assert light.loads(text) == json.loads(text)


@pytest.mark.parametrize("text", ["", "{", '{"a": }', "[1,]", '"\n"', "{} x", "nul"])
def test_what_is_no_json_is_refused(text):
    with pytest.raises(ValueError, match=r"not JSON|char \d"):
        light.loads(text)


def test_a_container_does_without_the_slow_modules(docker_api):
    def grader(submission, reference):
        import sys

        from harness.guest.light import loads

        try:
            loads('{"a": }')
        except ValueError:
            slow = {"collections", "ctypes", "enum", "functools", "json", "re", "signal"}
            return harness.Verdict("refused", 1, evidence=sorted(slow & sys.modules.keys()))

    task = harness.Task(id="test", prompt="Test.", secret=harness.Secret(grader=grader))
    with harness.make(task, "docker") as env:
        env.reset()
        assert submit(env)["criteria"][0]["evidence"] == []
