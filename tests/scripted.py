"""An OpenAI-style server on loopback whose replies are scripted."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel:
    """Each of `replies` is a text, or (status, message) for a failure. The last one repeats."""

    def __init__(self):
        self.replies, self.requests, self.headers = ["Final Answer: 42"], [], []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                model.headers.append(self.headers)
                status, body = model.answer(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *arguments):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}/v1"
        self.flags = ["--model", "scripted", "--api-base", self.url]

    def answer(self, request):
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, tuple):
            return reply[0], {"error": {"message": reply[1], "type": "scripted"}}
        token = {"token": "x", "logprob": -0.5, "bytes": [120], "top_logprobs": []}
        choice = {"index": 0, "finish_reason": "stop", "token_ids": [7]}
        choice |= {
            "message": {"role": "assistant", "content": reply},
            "logprobs": {"content": [token]},
        }
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        return 200, {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [choice],
            "usage": usage,
            "prompt_token_ids": [1, 2, 3],
        }

    def __enter__(self):
        threading.Thread(target=self.http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.http.shutdown()
        self.http.server_close()
