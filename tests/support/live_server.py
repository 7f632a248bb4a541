"""A real `harness serve` on loopback."""

import contextlib
import re
import subprocess
import sys
import time
from pathlib import Path

import requests

from harness.server.accounts import Accounts
from harness.server.state import State


class LiveServer:
    """`with LiveServer(folder, "smoke", "--max-attempts", 2) as server`. It can start again."""

    def __init__(self, folder, *arguments, sandbox="embedded", env=None):
        self.store, self.log = Path(folder) / "store", Path(folder) / "server.log"
        self.arguments = [*arguments, "--sandbox", sandbox, "--store-dir", self.store]
        self.env, self.port = env, 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    def start(self):
        command = [sys.executable, "-m", "harness", "serve", *self.arguments, "--port", self.port]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(map(str, command), stdout=log, stderr=log, env=self.env)
        deadline = time.monotonic() + 300
        while not (found := re.search(r" at (http://\S+:(\d+)) ", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"The server did not start: {self.log.read_text()}")
            time.sleep(0.05)
        self.url, self.port = found.groups()
        self.client().get("/started", timeout=300)  # it listens before it answers
        return self

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(120)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def accounts(self):
        with contextlib.closing(State(self.store)) as state:
            yield Accounts(state)

    def token(self, user="alice", agent="agent"):
        with self.accounts() as accounts:
            return accounts.issue(accounts.local(user), agent)[0]

    def operator(self, name="root", password="correct horse"):
        with self.accounts() as accounts:
            accounts.make_operator(name, password)
        return name, password

    def client(self, token=None):
        return Client(self.url, token)


class Client(requests.Session):
    """Takes paths, and sends its token."""

    def __init__(self, url, token):
        super().__init__()
        self.url, self.trust_env = url, False
        self.headers.update({"X-API-Token": token} if token else {})

    def request(self, method, url, **options):
        return super().request(method, self.url + url, **{"timeout": 120, **options})
