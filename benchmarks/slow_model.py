"""An OpenAI-style server on loopback that takes its time, and notes when it was at work."""

import json
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class SlowModel(ThreadingHTTPServer):
    """Has `react` run `commands`, and then submit. It refuses a call past `capacity` with 429."""

    request_queue_size = 1024

    def __init__(self, seconds: float, commands: Sequence[str], capacity: int = 10**6) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seconds, self.commands = seconds, commands
        self.room = threading.Semaphore(capacity)
        self.calls: list[tuple[float, float, int]] = []  # began, ended, and its turn in the episode
        self.refused: list[float] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Any) -> tuple[int, Any]:
        began = time.monotonic()
        if not self.room.acquire(blocking=False):
            self.refused.append(began)
            return 429, {"error": {"message": "Too many requests."}}
        turn = sum(one["role"] == "assistant" for one in request["messages"])
        time.sleep(self.seconds)
        self.calls.append((began, began + self.seconds, turn))
        self.room.release()
        text = "Final Answer: done"
        if turn < len(self.commands):
            text = f"```bash\n{self.commands[turn]}\n```"
        choice = {"index": 0, "finish_reason": "stop"}
        choice["message"] = {"role": "assistant", "content": text}
        if request.get("logprobs"):
            token = {"token": "a", "logprob": -0.1, "bytes": [97], "top_logprobs": []}
            choice |= {"logprobs": {"content": [token] * 300}, "token_ids": [97] * 300}
        tokens = len(json.dumps(request["messages"])) // 3
        usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"]}
        return 200, reply | {"choices": [choice], "usage": usage}

    def peak(self) -> int:
        """The most calls that were under way at once."""
        return max(sum(a <= now < b for a, b, _ in self.calls) for now, _, _ in self.calls)

    def mean(self, since: float = 0, until: float = float("inf")) -> float:
        """The mean number of calls under way, from the first to the last or in between."""
        since = max(since, min(began for began, _, _ in self.calls))
        until = min(until, max(ended for _, ended, _ in self.calls))
        worked = sum(max(0, min(b, until) - max(a, since)) for a, b, _ in self.calls)
        return worked / (until - since) if until > since else 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    server: SlowModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.answer(request)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass
