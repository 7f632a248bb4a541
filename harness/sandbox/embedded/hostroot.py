"""A sandbox root made of the host's system folders and Python environment, and nothing else."""

import contextlib
import importlib.util
import os
import shutil
import sys
import sysconfig
from importlib.metadata import entry_points
from pathlib import Path

from harness.paths import cache_dir, data_dir
from harness.sandbox.base import Spec

Mount = tuple[str, str, str]  # (overlay | show | data | hide | pin | keep, path, source)

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Without these there is no awk or which, and su aborts.
_COPIED = (
    *("alternatives", "ld.so.cache", "nsswitch.conf", "login.defs", "pam.d", "skel", "shells"),
    *("os-release", "debian_version", "localtime", "mime.types", "protocols", "services"),
)
# Where people keep API keys and registry passwords inside a Python environment.
_SETTINGS = (
    *("pip.conf", "uv.toml", ".env", ".condarc", "condarc", "conda-meta", "etc/conda"),
    *("bin/activate", "bin/activate.csh", "bin/activate.fish", "bin/postactivate"),
)
_WRITTEN = {
    "passwd": "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n",
    "group": "root:x:0:\ndaemon:x:1:\nbin:x:2:\nsys:x:3:\nsudo:x:27:\nnogroup:x:65534:\n",
    "shadow": "root:*:20000:0:99999:7:::\nnobody:*:20000:0:99999:7:::\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
    "hostname": "sandbox\n",
    **dict.fromkeys(("environment", "profile", "default/locale"), ""),
    **dict.fromkeys(("security/limits.conf", "security/pam_env.conf"), ""),
}


def make_skeleton(top: Path) -> None:
    """Fills `top` with the folders and the /etc that the host's folders are mounted into."""
    for name in ("etc/default", "etc/security", "home", "root", "opt", "run", "tmp", "var/tmp"):
        (top / name).mkdir(parents=True)
    for name in ("var/log", "var/mail", "var/lib", "mnt", "srv"):
        (top / name).mkdir()
    # Mount points, which each sandbox would otherwise have to make, and to remove again.
    points = [one for one in _SYSTEM if os.path.isdir(one) and not os.path.islink(one)]
    points += [str(one) for one in _python_folders() if f"/{one.parts[1]}" not in _SYSTEM]
    for point in ("/dev", "/proc", *points):
        (top / point[1:]).mkdir(parents=True, exist_ok=True)
    for name, text in _WRITTEN.items():
        (top / "etc" / name).write_text(text)
    for name in _COPIED:
        with contextlib.suppress(OSError):
            if os.path.isdir(f"/etc/{name}"):
                shutil.copytree(f"/etc/{name}", top / "etc" / name, symlinks=True)
            else:
                shutil.copyfile(f"/etc/{name}", top / "etc" / name)
    for path in (top, *top.rglob("*")):  # whatever the user's umask
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() else 0o644)
    for name, mode in (("tmp", 0o1777), ("var/tmp", 0o1777), ("etc/shadow", 0o600)):
        (top / name).chmod(mode)
    for folder in _SYSTEM:
        if os.path.islink(folder):
            (top / folder[1:]).symlink_to(os.readlink(folder))


def environment() -> dict[str, str]:
    """The variables with which the host's Python and programs run in a sandbox."""
    env = {"PATH": ":".join(dict.fromkeys([os.path.dirname(sys.executable), *_PATH.split(":")]))}
    if "LD_LIBRARY_PATH" in os.environ:  # a cluster's Python module may not start without it
        env["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    return env


def mounts(spec: Spec, writable_system: bool) -> list[Mount]:
    """What to show and what to hide, outermost first."""
    system = [path for path in _SYSTEM if os.path.isdir(path) and not os.path.islink(path)]
    private = _private(spec)
    shown = {path: path for path in system}
    for folder in _python_folders():
        # An environment may be the home or the checkout itself: then show only its own parts.
        whole = folder.resolve() not in private
        for part in [folder] if whole else [folder / name for name in ("bin", "lib", "lib64")]:
            if part.is_dir():
                shown[str(part)] = str(part.resolve())
    found: list[Mount] = []
    hidden = {
        str(Path(path) / secret.relative_to(source))
        for path, source in shown.items()
        for secret in private
        if secret.is_relative_to(source) and str(secret) != source
    }
    for path in sorted({*shown, *hidden}):
        around = [kind for kind, other, _ in found if Path(path).is_relative_to(other)]
        visible = bool(around) and around[-1] != "hide"
        if path in hidden:
            found += [("hide", path, "")] if visible else []
        elif path in system and spec.root and writable_system:
            found.append(("overlay", path, path[1:]))
        elif not visible:
            found.append(("show", path, shown[path]))
    # A folder that the agent may write must not hold a way to the interpreter that it could move.
    pins = {
        str(Path(folder) / Path(path).relative_to(folder).parts[0])
        for folder in ("/tmp", "/var/tmp", "/home/agent", spec.workdir)
        for path in shown
        if folder not in ("/", path) and Path(path).is_relative_to(folder)
    }
    return [("pin", path, "") for path in sorted(pins - shown.keys())] + found


def _python_folders() -> set[Path]:
    """The virtual environment, its base, and each other name on the way to the interpreter."""
    folders = {Path(sys.prefix), Path(sys.base_prefix)}
    link = Path(sys.executable)
    for _ in range(10):
        if not link.is_symlink():
            break
        link = Path(os.path.normpath(link.parent / link.readlink()))
        folders.add(link.parent.parent if (link.parent.parent / "lib").is_dir() else link.parent)
    folders |= {folder.resolve() for folder in folders}
    return {folder for folder in folders if folder != Path("/")}


def _private(spec: Spec) -> set[Path]:
    """The user's files, and every task and grader."""
    package = Path(__file__).parent.parent
    paths = [Path.home(), cache_dir(), data_dir(), package, *spec.hidden]
    if not Path.cwd().is_relative_to(sys.prefix) and len(Path.cwd().parts) > 3:
        paths.append(Path.cwd())
    if (package.parent / "pyproject.toml").exists():
        paths.append(package.parent)
    for prefix in (sys.prefix, sys.base_prefix):
        packages = sysconfig.get_path("purelib", vars={"base": prefix, "platbase": prefix})
        paths += [Path(packages, "harness"), *(Path(prefix, name) for name in _SETTINGS)]
    for point in entry_points(group="harness.envs"):
        found = importlib.util.find_spec(point.module.partition(".")[0])
        if found and found.submodule_search_locations:
            paths += map(Path, found.submodule_search_locations)
        elif found and found.origin:
            paths += [Path(found.origin), Path(importlib.util.cache_from_source(found.origin))]
    return {path.resolve() for path in paths if path.exists()}
