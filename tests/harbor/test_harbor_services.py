"""The Compose services of Harbor tasks, on the real engine."""

import json
import math
import os
import shutil
from unittest import mock

import pytest

import harness
from harness.scoring import services
from support.harbor_tasks import BASE, graded, passes_if, write_wheel
from support.helpers import bash, sh, submit
from support.needs import absent


def test_what_uv_installs_for_a_service_is_prepared(play, tmp_path, monkeypatch):
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        absent("uv is not installed")
    write_wheel(tmp_path, "helper")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    (folder := tmp_path / "task/environment/db").mkdir(parents=True)
    shutil.copy(shutil.which(uv), folder / "uv")
    # Only a build can reach that address.
    dockerfile = f"""{BASE}COPY . /bin/
RUN echo $PIP_FIND_LINKS >/links
USER nobody
CMD sh /bin/start.sh
"""
    serve = "import helper, socket; socket.create_server(('', 8123)).accept()[0].send(b'done')"
    service = {"build": "db", "healthcheck": {"test": "grep -q :1FBB /proc/net/tcp"}}
    script = f'uv run --no-index -f $(cat /links) --with helper python3 -c "{serve}"'
    files = {
        "environment/docker-compose.yaml": json.dumps({"services": {"db": service}}),
        "environment/db/Dockerfile": dockerfile,
        "environment/db/start.sh": script,
    }
    assert (
        sh(play("environment.build_timeout_sec = 120", files), "cat </dev/tcp/db/8123").strip()
        == "done"
    )


def test_a_service_that_ends_is_an_error_unless_the_agent_ended_it(play, docker_api):
    """It ends when it is told to, so that nothing here is a race."""
    told = 'import socket; socket.create_server(("", 8123)).accept(); exit("gone")'
    service = {"image": "example.invalid/base:1", "command": ["python3", "-c", told]}
    files = {"environment/docker-compose.yaml": json.dumps({"services": {"db": service}})}
    tell = "for i in {1..600}; do : >/dev/tcp/127.0.0.1/8123 && break; sleep 0.05; done"

    env = play(files=files)
    bash(env, tell)
    docker_api.wait(env.trajectory.sandbox["containers"]["db"], timeout=60)
    with mock.patch.object(services, "MAX_LIFE_SECONDS", math.inf):
        assert graded(env).score == 0

    # The health check ends it, in the oracle's episode too.
    check = f"environment.healthcheck.command = '{tell}'"
    env = play(check, files | {"solution/solve.sh": "curl -s db:8123 >out"})
    docker_api.wait(env.trajectory.sandbox["containers"]["db"], timeout=60)
    with pytest.raises(harness.SandboxError, match="The service db ended with 1: gone"):
        submit(env)
    assert not env.trajectory.undecided


MCP = """
    import sys
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from json import dumps, loads

    def answer(text):
        message = loads(text)
        results = {"tools/list": {"tools": [{"name": "shout", "inputSchema": {}}]}}
        if message["method"] == "tools/call":
            word = message["params"]["arguments"]["word"]
            open("/tmp/heard", "w").write(word)
            results["tools/call"] = {"content": [{"type": "text", "text": word.upper()}]}
        return dumps({"id": message.get("id"), "result": results.get(message["method"], {})})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body.encode())

    if sys.argv[1:]:
        HTTPServer(("", 8123), Handler).serve_forever()
    for line in sys.stdin:
        print(answer(line), flush=True)
"""


def test_compose_services_and_mcp_servers(play, docker_api):
    toml = """
        artifacts = [{source = "/tmp/copy", service = "tools"}]
        verifier.environment_mode = "separate"
        verifier.collect = [{command = "cp /tmp/heard /tmp/copy", service = "tools"}]
        environment.mcp_servers = [
            {name = "far", transport = "streamable-http", url = "http://tools:8123/mcp"},
            {name = "near", transport = "stdio", command = "python3", args = ["/mcp.py"]},
        ]
    """
    compose = """
        services:
          main: {depends_on: {tools: {condition: service_healthy}}, environment: [SIZE=3]}
          tools:
            build: .
            command: python3 /mcp.py serve
            healthcheck: {test: "curl -s localhost:8123"}
    """
    files = {
        "environment/docker-compose.yaml": compose,
        "environment/Dockerfile": BASE + "COPY mcp.py /\n",
        "environment/mcp.py": MCP,
        "tests/test.sh": passes_if("grep -qx far /tmp/copy"),
    }
    env = play(toml, files)
    assert env.trajectory.prompt.count('"name": "shout"') == 2
    for name in ("near", "far"):
        call = {"server": name, "name": "shout", "arguments": {"word": name}}
        assert env.step({"tool": "call_mcp", "args": call})[0] == name.upper()
    assert sh(env, "echo $(cat /tmp/heard) $SIZE $(ls /sys/class/net)").strip() == "near 3 lo"
    with pytest.raises(harness.SandboxError, match="other containers"):
        env.fork(1)
    [name] = env.trajectory.sandbox["containers"].values()
    assert graded(env).score == 1
    env.close()
    assert not docker_api.containers(all=True, filters={"name": name})
