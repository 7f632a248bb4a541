"""An OpenAI-style server on loopback whose replies are scripted."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Body(dict):
    """A reply that is sent as it is. With `drip`, an Event, spaces come first until that is set."""

    drip = None


class ScriptedModel:
    """Each of `replies` is a text, a message's fields, (status, message[, headers]) for a failure,
    a whole `Body`, or a function from the request to one of these. The last one repeats. Among a
    message's fields, "finish_reason" and "native_finish_reason" go to its choice."""

    def __init__(self):
        self.replies, self.requests, self.headers = ["Final Answer: 42"], [], []
        self.usage, self.choices = {}, lambda choice: [choice]
        self._lock, model = threading.Lock(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                model.requests.append(request)
                model.headers.append(self.headers)
                status, body, *headers = model.answer(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                for name, value in dict(*headers).items():
                    self.send_header(name, value)
                self.end_headers()
                with contextlib.suppress(OSError):  # the client may have given up
                    while (drip := getattr(body, "drip", None)) and not drip.wait(0.02):
                        self.wfile.write(b" ")
                    self.wfile.write(json.dumps(body).encode())

            def log_message(self, *arguments):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}/v1"
        self.flags = ["--model", "scripted", "--api-base", self.url]

    def answer(self, request):
        with self._lock:
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Body):
            return 200, reply
        if isinstance(reply, tuple):
            return reply[0], {"error": {"message": reply[1], "type": "scripted"}}, *reply[2:]
        message = {
            "role": "assistant",
            **(reply if isinstance(reply, dict) else {"content": reply}),
        }
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        choice |= {key: message.pop(key) for key in list(message) if key.endswith("finish_reason")}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110, **self.usage}
        body = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"]}
        if request.get("logprobs"):
            tokens = [{"token": chr(n), "logprob": -n / 1000, "bytes": [n]} for n in ids(message)]
            choice["logprobs"] = {"content": [one | {"top_logprobs": []} for one in tokens]}
        if request.get("return_token_ids"):  # where vLLM puts them
            history = [n for one in request["messages"] for n in (*ids(one["role"]), *ids(one))]
            body["prompt_token_ids"] = history + ids("assistant")
            choice["token_ids"] = ids(message)
        return 200, body | {"choices": self.choices(choice), "usage": usage}

    def __enter__(self):
        threading.Thread(target=self.http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.http.shutdown()
        self.http.server_close()


def ids(message):
    """A token for each byte of a role or a message, and 0 to end it."""
    if isinstance(message, dict):
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        spelled = "".join(f"{one['name']}({one['arguments']})" for one in functions)
        message = str(message.get("content") or "") + spelled
    return [*message.encode(), 0]


def calls(*pairs):
    """A reply that calls each (tool, arguments). Arguments that are text go as they are."""
    functions = [
        {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
        for name, given in pairs
    ]
    made = [{"id": f"c{n}", "type": "function", "function": one} for n, one in enumerate(functions)]
    return {"content": None, "tool_calls": made}
