"""What one long episode costs in bytes stored and in memory, against a scripted model on loopback.

    python benchmarks/long.py [CALLS] [IMAGES]      (300 and 100, if not given)

Each call brings a 4 kB observation, and has vLLM's token ids and logprobs, with a token for every
four characters. Peak memory is the high-water mark of the command's own process.
"""

import contextlib
import functools
import itertools
import json
import re
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

Row = tuple[str, str, str, float, float, str]  # measure, ours, baseline, ratio, target, "at most"

FORMATS = ("grpo", "art", "sft", "atif", "jsonl")
SHORT, IMAGE_BYTES = 10, 100_000
_TASKS = f'''
import random
import harness

@harness.tool(host=True)
def look(turn: int, picture: bool) -> harness.ToolResult:
    """Shows something new.

    Args:
        turn: Its number.
        picture: Whether it is a picture, or text.
    """
    draw = random.Random(turn)
    if picture:
        return harness.ToolResult("A picture.", images=[draw.randbytes({IMAGE_BYTES})])
    words = ("".join(draw.choices("abcdefghijklmnop", k=7)) for _ in range(500))
    return harness.ToolResult(" ".join(words))

def accept(submission, reference):
    return True

limits, secret = harness.Limits(steps=CALLS), harness.Secret(grader=accept)
tasks = [harness.Task(id="long", prompt="Look.", tools=[look], limits=limits, secret=secret)]
'''
# Not getrusage, whose peak starts at that of the process which forked this one.
_MEASURED = """import atexit, sys
atexit.register(lambda: sys.stderr.writelines(x for x in open("/proc/self/status") if "HWM" in x))
from harness.cli import main
main()"""


@functools.cache
def _ids(text: str) -> list[int]:
    return [zlib.crc32(text[at : at + 4].encode()) % 150_000 for at in range(0, len(text), 4)]


def _tokens(message: dict) -> list[int]:
    content = message.get("content") or ""
    calls = [one["function"]["arguments"] for one in message.get("tool_calls") or ()]
    return _ids("".join([message["role"], content if isinstance(content, str) else "", *calls]))


def _reply(request: dict, turn: int) -> dict:
    """The model's name is "text-N" or "pictures-N", for an episode of N calls."""
    kind, calls = request["model"].split("-")
    name, arguments = "look", {"turn": turn, "picture": kind == "pictures"}
    if turn >= int(calls):
        name, arguments = "submit", {"answer": "done"}
    call = {"name": name, "arguments": json.dumps(arguments)}
    message = {"role": "assistant", "content": f"This is turn {turn}, so I look again. " * 5}
    message["tool_calls"] = [{"id": f"c{turn}", "type": "function", "function": call}]
    prompt, sampled = [n for one in request["messages"] for n in _tokens(one)], _tokens(message)
    each = {"token": "four", "bytes": [*b"four"], "top_logprobs": []}
    logprobs = {"content": [each | {"logprob": -one / 70_001} for one in sampled]}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
    usage = {"prompt_tokens": len(prompt), "completion_tokens": len(sampled)}
    return {"id": f"r{turn}", "object": "chat.completion", "created": 1, "model": kind} | {
        "choices": [choice | {"logprobs": logprobs, "token_ids": sampled}],
        "prompt_token_ids": prompt,
        "usage": usage | {"total_tokens": sum(usage.values())},
    }


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(_reply(request, next(self.server.turns))).encode())

    def log_message(self, *arguments: object) -> None:
        pass


@contextlib.contextmanager
def _serving() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        server.turns = itertools.count(1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _peak(status: str) -> float:
    """In MB, from a process's status in /proc."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[-1]) * 1024 / 1e6


def _harness(*words: object) -> tuple[dict, float]:
    """A command's summary, and its peak memory."""
    command = [sys.executable, "-c", _MEASURED, *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return json.loads(done.stdout), _peak(done.stderr)


def play(top: Path, kind: str, calls: int) -> tuple[Path, float]:
    """The folder of a run of one episode, and the peak memory of `eval`."""
    (tasks := top / "long_tasks.py").write_text(_TASKS.replace("CALLS", str(calls)))
    out = top / f"{kind}-{calls}"
    flags = ["--agent", "toolcalling", "--sandbox", "embedded", "--model", out.name, "--out", out]
    for name in ("logprobs", "return_token_ids", "vision"):
        flags += ["--agent-arg", f"{name}=true"]
    with _serving() as address:
        report, peak = _harness("eval", tasks, *flags, "--api-base", address)
    found = [(one["steps"], one["tool_errors"], one["score"]) for one in report["episodes"]]
    if found != [(calls, 0, 1)]:
        sys.exit(f"The episode did not go as scripted: {report['episodes']}")
    return out, peak


def export_peak(run: Path, form: str, suffix: str) -> float:
    """To /dev/null, since three of the formats repeat each prompt."""
    (out := run.with_name(f"{run.name}-{form}.{suffix}")).symlink_to("/dev/null")
    summary, peak = _harness("export", run, "--format", form, "--out", out, "--strict")
    if summary["lines"] != 1:
        sys.exit(f"The export is not of one line: {summary}")
    return peak


def view_peak(run: Path, calls: int) -> float:
    """Over the run's page, a search, the episode's pages, a comparison and the last call."""
    command = [sys.executable, "-m", "harness", "view", str(run), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            site = re.findall(r"http://[\d.:]+", viewer.stdout.readline())[0]
            web = requests.Session()
            web.trust_env = False
            page = web.get(site, timeout=600).url
            both = f"episode={page.rpartition('/')[2]}.1"
            for address in (
                f"{page}?text=turn",
                *(f"{page}/episodes/1?page={n + 1}" for n in range((2 * calls + 99) // 100)),
                f"{site}/beside?{both}&{both}",
                f"{page}/episodes/1/events/{2 * calls - 2}",
            ):
                web.get(address, timeout=600).raise_for_status()
            return _peak(Path(f"/proc/{viewer.pid}/status").read_text())
        finally:
            viewer.terminate()


def _stored(run: Path) -> float:
    return sum(file.stat().st_size for file in run.iterdir()) / 1e6


def _row(measure: str, ours: float, baseline: float, of: str, target: float) -> Row:
    return measure, f"{ours:.1f} MB", f"{baseline:.2f} MB {of}", ours / baseline, target, "at most"


def text_rows(calls: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as top:
        runs = {n: play(Path(top), "text", n) for n in {SHORT, calls // 10, calls}}
        (short, least), (long, most) = runs[SHORT], runs[calls]
        tenth, few = _stored(runs[calls // 10][0]), f"for {SHORT} calls"
        yield _row(f"Store of {calls} calls", _stored(long), tenth, f"for {calls // 10} calls", 12)
        yield _row(f"Peak memory of {calls} calls, eval", most, least, few, 1.5)
        for suffix, form in itertools.product(("jsonl", "parquet"), FORMATS):
            peaks = export_peak(long, form, suffix), export_peak(short, form, suffix)
            yield _row(f"The same, export {form} to .{suffix}", *peaks, few, 1.5)
        yield _row("The same, view", view_peak(long, calls), view_peak(short, SHORT), few, 1.5)


def image_rows(images: int) -> Iterator[Row]:
    """A second copy of each image would give a ratio of 2."""
    with tempfile.TemporaryDirectory() as top:
        run, _ = play(Path(top), "pictures", images + 1)
        once = images * IMAGE_BYTES * 4 / 3 / 1e6
        yield _row(f"Store of {images} images", _stored(run), once, "in base64", 1.2)


def rows(large: bool) -> Iterator[Row]:
    """For bench.py."""
    yield from text_rows(300 if large else 100)
    yield from image_rows(100 if large else 20)


def main(calls: int = 300, images: int = 100) -> int:
    missed = False
    for part in (text_rows(calls), image_rows(images)):
        for measure, ours, baseline, ratio, target, _ in part:
            print(
                f"{measure}: {ours} against {baseline}: {ratio:.2f}, at most {target}", flush=True
            )
            missed |= ratio > target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
