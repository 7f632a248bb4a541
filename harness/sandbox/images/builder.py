"""Build images on first use. An image's tag is the hash of everything that goes into it."""

import contextlib
import fcntl
import functools
import hashlib
import http.server
import io
import math
import os
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import docker
import urllib3

from harness.errors import SandboxError, Skipped, Unbuildable
from harness.messages import one_line, say
from harness.paths import cache_dir
from harness.sandbox import engine
from harness.sandbox.images import foreign
from harness.sandbox.images.packages import NONE, Packages
from harness.sandbox.images.recipes import DEBIAN, Recipe, recipe

_BOOTSTRAPPED = "mat-harness/debian:bookworm"
_FROM = re.compile(r"^[ \t]*FROM[ \t].*$", re.IGNORECASE | re.MULTILINE)
_FROM_DEBIAN = re.compile(r"(?im)^([ \t]*FROM[ \t]+)debian:(?:12[.\d]*|bookworm)(?:-slim)?(?=\s)")
_CA_NAME, _CA_FILE = ".harness-ca.crt", "/etc/harness-build-ca.crt"
_CA_VARIABLES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_PIP = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT")
_UV = ("UV_PYTHON_DOWNLOADS",)
_NOT_PULLED = re.compile(r'pull access denied|manifest .*(unknown|not found)|(Get|Head) "?https?:')
# {tag: when its build failed, and how}, so that not every episode waits for the same failure
_failures: dict[str, tuple[float, Unbuildable | Skipped]] = {}
_REMEMBERED_SECONDS = 3600
# The guest needs bash and python3, which an image of someone else's may lack.
_LAST_STEP = f"""
USER root
RUN rm -f {_CA_FILE} && if ! (command -v bash && command -v python3); then \\
    apt-get update && apt-get install -y --no-install-recommends bash python3; fi
"""


def built(api: docker.APIClient, tag: str) -> str | None:
    """The image's id, if the engine has it."""
    with engine.failing_as("look for an image"), contextlib.suppress(docker.errors.ImageNotFound):
        return str(api.inspect_image(tag)["Id"])
    return None


def build(
    api: docker.APIClient, name: str, dockerfile: Path | None = None, packages: Packages = NONE
) -> str:
    """The id of a task's image, which is built first if the engine lacks it."""
    return ensure(api, recipe(name, dockerfile, packages))


def ensure(api: docker.APIClient, plan: Recipe) -> str:
    """The id of the recipe's image. It and its bases are built first, if they are absent."""
    if image := built(api, plan.tag):
        return image
    when, failure = _failures.get(plan.tag, (0.0, None))
    if failure and time.monotonic() < when + _REMEMBERED_SECONDS:
        raise type(failure)(str(failure))
    text, arguments = plan.dockerfile, dict(plan.foreign.arguments if plan.foreign else ())
    if plan.parent if plan.foreign else re.search(r"\$\{?BASE\b", text):
        arguments["BASE"] = ensure(api, plan.parent) if plan.parent else _debian(api)
    for other in plan.foreign.uses if plan.foreign else ():
        ensure(api, other)
    if _FROM_DEBIAN.search(text):
        text = _FROM_DEBIAN.sub(rf"\g<1>{_debian(api)}", text)
    with alone(plan.tag):
        if not built(api, plan.tag):
            say(f"Building the image {plan.tag}. This happens once.")
            with _wheel_links() as links, engine.failing_as(f"build {plan.tag}"):
                try:
                    _run_build(api, plan, text, arguments, links)
                except (Unbuildable, Skipped) as error:
                    _failures[plan.tag] = time.monotonic(), error
                    raise
    return built(api, plan.tag) or ""


def _run_build(
    api: docker.APIClient, plan: Recipe, text: str, arguments: dict[str, str], links: str
) -> None:
    files, own = dict(plan.files), plan.foreign
    passed_on = (*_PIP, *_UV) if own else _PIP
    settings = {name: os.environ[name] for name in passed_on if os.environ.get(name)}
    settings |= {"PIP_FIND_LINKS": links} if links else {}
    certificates = {}
    if os.path.isfile(bundle := os.environ.get("SSL_CERT_FILE", "")):
        settings |= dict.fromkeys(_CA_VARIABLES, _CA_FILE)
        certificates[_CA_NAME] = Path(bundle).read_bytes(), 0o644
    # Build arguments, so that none of this is left in a sandbox's environment.
    if own:
        # From an image, or their `COPY . .` would take the file along.
        source = certificates and _holding(api, certificates)
        header = f"\nCOPY --from={source} {_CA_NAME} {_CA_FILE}" if source else ""
        header += f"\nARG {' '.join(settings)}" if settings else ""
        text = _with_header(text, header, own.part)
        if own.part == "adapter":
            arguments |= foreign.adapter_arguments(api.inspect_image(arguments["BASE"])["Config"])
    else:
        files |= certificates
        header = f"\nCOPY {_CA_NAME} {_CA_FILE}" if certificates else ""
        header += "".join(f"\nARG {name}" for name in settings)
        text = _FROM.sub(lambda line: line[0] + header, text) + _LAST_STEP
    _send(api, plan, text, files, arguments | settings)


def _with_header(text: str, header: str, part: str) -> str:
    """Only the stages that may download get it. In a layer, those are the inner ones."""
    first, *stages = re.split(r"(?im)^(?=[ \t]*FROM[ \t])", text)
    for number, stage in enumerate(stages):
        is_wanted = part == "plain" or 0 < number < len(stages) - 1
        if is_wanted and re.search(r"(?im)^[ \t]*RUN\b", stage):
            stages[number] = _FROM.sub(lambda line: line[0] + header, stage, count=1)
    return "".join([first, *stages])


def _send(
    api: docker.APIClient,
    plan: Recipe,
    text: str,
    files: dict[str, tuple[bytes, int]],
    arguments: dict[str, str],
) -> None:
    own = plan.foreign
    name = ".harness.Dockerfile" if own else "Dockerfile"
    files[name] = text.encode(), 0o644
    if own:  # the engine then keeps both out of the image
        files[".dockerignore"] = f".dockerignore\n{name}\n".encode(), 0o644
    proxies = {name: os.environ[name] for name in _PROXIES if name in os.environ}
    events = api.build(
        fileobj=_tar(files),
        custom_context=True,
        dockerfile=name,
        tag=plan.tag,
        buildargs=arguments | proxies,
        target=own.target if own else None,
        timeout=math.ceil(own.seconds) if own and own.seconds else None,
        network_mode="host",
        rm=True,
        forcerm=True,
        decode=True,
    )
    ends = [""]  # the last image of each stage
    try:
        _follow(plan, events, ends)
    finally:
        events.close()
        for image in filter(None, ends if own else ()):  # these may hold a task's tests
            with contextlib.suppress(OSError):  # as all errors of docker-py are
                if not api.inspect_image(image)["RepoTags"]:
                    api.remove_image(image)


def _follow(plan: Recipe, events: Iterator[dict[str, str]], ends: list[str]) -> None:
    """Report a build's progress, and raise if it fails."""
    tail: deque[str] = deque(maxlen=8)
    seconds = (plan.foreign and plan.foreign.seconds) or math.inf
    deadline, late = time.monotonic() + seconds, f"it took over {seconds:g} s"
    try:
        for event in events:
            line = re.sub(r"\x1b\[\d*m", "", event.get("stream", "")).strip()
            if problem := event.get("error") or (late if time.monotonic() > deadline else ""):
                raise _failure(plan, problem, tail)
            if re.match(r"Step \S+ : FROM", line):
                ends.append("")
            if made := re.fullmatch(r"---> ([0-9a-f]{12})", line):
                ends[-1] = made[1]
            elif re.match(r"Step \S+ : (FROM|RUN)", line):
                say("  " + one_line(line, 90))
            elif line and not line.startswith(("--->", "Step ", "Removing intermediate")):
                tail.append(line)
    except urllib3.exceptions.ReadTimeoutError:
        raise _failure(plan, late, tail) from None
    except docker.errors.APIError as error:
        if "dockerfile" not in str(error.explanation).lower():  # else it could not be parsed
            raise
        raise _failure(plan, str(error.explanation), tail) from None


def _failure(plan: Recipe, problem: str, tail: deque[str]) -> Exception:
    if plan.foreign and _NOT_PULLED.search(problem) and "non-zero code" not in problem:
        fix = f"Name a local image in its place: {foreign.VARIABLE}='*=standin'."
        return Skipped(f"Its base image cannot be pulled: {one_line(problem, 300)}. {fix}")
    kind = Unbuildable if plan.foreign else SandboxError
    return kind(one_line(f"Building {plan.origin} failed: {problem}: {' '.join(tail)}", 900))


def _holding(api: docker.APIClient, files: dict[str, tuple[bytes, int]]) -> str:
    """The tag of an image that has just these files."""
    tag = Recipe("files", "", "", files).tag
    with alone(tag):
        if not built(api, tag):
            api.import_image_from_data(_tar(files).getvalue(), *tag.split(":"))
    return tag


def _tar(files: dict[str, tuple[bytes, int]]) -> io.BytesIO:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, (data, mode) in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), stat.S_IMODE(mode)
            if stat.S_ISLNK(mode):
                member.type, member.linkname, member.size = tarfile.SYMTYPE, os.fsdecode(data), 0
            elif stat.S_ISDIR(mode):
                member.type = tarfile.DIRTYPE
            archive.addfile(member, io.BytesIO(data))
    buffer.seek(0)
    return buffer


def _debian(api: docker.APIClient) -> str:
    """The base image: pulled if a registry answers, and else made from Debian's packages."""
    wanted = os.environ.get("HARNESS_BASE_IMAGE") or DEBIAN
    with alone("debian"):
        for tag in (wanted, _BOOTSTRAPPED):
            if tag != "bootstrap" and built(api, tag):
                return tag
        if wanted != "bootstrap":
            say(f"Pulling {wanted}.")
            with contextlib.suppress(SandboxError), engine.failing_as("pull"):
                api.pull(wanted)
            if built(api, wanted):
                return wanted
        _bootstrap(api)
    return _BOOTSTRAPPED


def _bootstrap(api: docker.APIClient) -> None:
    if not shutil.which("mmdebstrap"):
        raise SandboxError(
            "No image registry answers, and mmdebstrap, which can make the base image without one, "
            "is missing: apt-get install mmdebstrap"
        )
    say("Making a Debian base image with mmdebstrap.")
    with tempfile.TemporaryDirectory() as folder:
        tarball = f"{folder}/debian.tar"
        command = ["mmdebstrap", "--variant=minbase", "bookworm", tarball]
        # No daemon may start in a build, and the host's name servers stay out of the image.
        command[1:1] = [
            '--customize-hook=printf "#!/bin/sh\\nexit 101\\n" > "$1/usr/sbin/policy-rc.d"',
            '--customize-hook=chmod +x "$1/usr/sbin/policy-rc.d"',
            '--customize-hook=rm -f "$1/etc/resolv.conf" "$1/etc/hostname"',
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
        except subprocess.TimeoutExpired:
            raise SandboxError("mmdebstrap did not finish in 30 minutes.") from None
        if done.returncode:
            raise SandboxError(one_line(f"mmdebstrap failed: {done.stderr[-500:]}"))
        repository, tag = _BOOTSTRAPPED.split(":")
        path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        with engine.failing_as("import the base image"):
            api.import_image_from_file(tarball, repository, tag, changes=[path])


@contextlib.contextmanager
def _wheel_links() -> Iterator[str]:
    """PIP_FIND_LINKS for a build. Folders are served on loopback: a copy would stay in a layer."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

    class Shared(http.server.ThreadingHTTPServer):
        allow_reuse_port = True  # this user's other builds serve the same folder there

    links = []
    with contextlib.ExitStack() as stack:
        for link in os.environ.get("PIP_FIND_LINKS", "").split():
            if os.path.isdir(folder := link.removeprefix("file://")):
                handler = functools.partial(Quiet, directory=folder)
                # A new port would be a new build argument, and no layer would be used again.
                port = 20000 + zlib.crc32(os.fsencode(os.path.realpath(folder))) % 10000
                try:
                    server = Shared(("127.0.0.1", port), handler)
                except OSError:
                    server = Shared(("127.0.0.1", 0), handler)
                threading.Thread(target=server.serve_forever, daemon=True).start()
                stack.callback(server.server_close)
                stack.callback(server.shutdown)
                link = f"http://127.0.0.1:{server.server_port}/"
            links.append(link)
        yield " ".join(links)


@contextlib.contextmanager
def alone(name: str) -> Iterator[None]:
    """Keep this user's other threads and processes from doing the same work at the same time."""
    folder = cache_dir() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / hashlib.sha256(name.encode()).hexdigest()[:16], "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
