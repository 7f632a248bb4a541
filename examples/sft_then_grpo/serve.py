"""A small OpenAI-style server on loopback, in place of vLLM. It decodes greedily, in batches."""

import contextlib
import json
import queue
import threading
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prefixes import SharedPrefixes

QUIET_SECONDS = 1.5  # a batch is answered once no request has come for this long


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.inbox.put((request["messages"], reply := Future()))
        body = json.dumps({"model": request["model"], **reply.result()}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *ignored):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, model, tokenizer, tokens, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.model, self.tokenizer, self.tokens = model, tokenizer, tokens
        self.prefixes, self.inbox = SharedPrefixes(model), queue.SimpleQueue()
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer_until(self, ended):
        """Answer requests in this thread, until `ended()` is true."""
        while not ended():
            batch = []
            with contextlib.suppress(queue.Empty):
                while True:
                    batch.append(self.inbox.get(timeout=QUIET_SECONDS))
            if batch:
                self._answer(*zip(*batch, strict=True))

    def _answer(self, chats, replies):
        if len(self.prefixes.nodes) > 1500:  # each new token is compared with every node
            self.prefixes.forget()
        self.tokenizer.padding_side = "left"
        inputs = self.tokenizer.apply_chat_template(
            list(chats), add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        rows = self.model.generate(
            **inputs, max_new_tokens=self.tokens, do_sample=False, use_cache=False
        )[:, inputs["input_ids"].shape[1] :]
        end, lengths = self.tokenizer.eos_token_id, inputs["attention_mask"].sum(1).tolist()
        for reply, row, length in zip(replies, rows.tolist(), lengths, strict=True):
            ids = row[: row.index(end)] if end in row else row
            message = {"role": "assistant", "content": self.tokenizer.decode(ids)}
            reason = "stop" if end in row else "length"
            usage = {"prompt_tokens": length, "completion_tokens": len(ids) + (end in row)}
            choice = {"index": 0, "message": message, "finish_reason": reason}
            reply.set_result({"choices": [choice], "usage": usage})
