"""An image unpacked into the cache, as the root of embedded sandboxes."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from harness.errors import SandboxError
from harness.messages import say
from harness.paths import cache_dir
from harness.sandbox.embedded import namespaces
from harness.sandbox.images.recipes import Recipe


@dataclass(frozen=True)
class _Unpacked:
    root: Path
    image: str
    env: dict[str, str]


def find(plan: Recipe, ids: namespaces.Ids, build: bool) -> _Unpacked | None:
    """From the cache, else from an engine that has the image, or that can `build` it."""
    stem = cache_dir() / "roots-1" / plan.tag.replace("/", "-").replace(":", "-")
    # One id can use either kind, so a workstation's cache serves a cluster that has no uidmap.
    folders = [Path(f"{stem}-one-id")] * (not ids.many) + [Path(f"{stem}-many-ids")]
    folder = next((one for one in folders if (one / "image.json").exists()), folders[0])
    if not (folder / "image.json").exists() and not _unpack(plan, ids, build, folder):
        return None
    facts = json.loads((folder / "image.json").read_text())
    return _Unpacked(folder / "root", facts["image"], facts["env"])


def _unpack(plan: Recipe, ids: namespaces.Ids, build: bool, folder: Path) -> bool:
    from harness.sandbox import engine, owner
    from harness.sandbox.docker.backend import LABEL
    from harness.sandbox.images import builder

    try:
        api = engine.connect()
    except SandboxError:
        return False
    image = builder.ensure(api, plan) if build else builder.built(api, plan.tag)
    if not image:
        return False
    with builder.alone(str(folder)), engine.failing_as(f"export {plan.tag}"):
        if (folder / "image.json").exists():
            return True
        say(f"Unpacking the image {plan.tag} for the embedded sandbox. This happens once.")
        namespaces.as_owner(ids, ["rm", "-rf", "--", str(folder)])  # half of an earlier try
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds setuid programs
        (folder / "root").mkdir(parents=True)
        owners = "--same-owner" if ids.many else "--no-same-owner"
        tar = ["tar", "-xp", "--numeric-owner", owners, "--anchored", "--exclude=dev/*"]
        container = api.create_container(image, "true", labels={LABEL: owner.token()})["Id"]
        try:
            namespaces.as_owner(ids, [*tar, "-C", str(folder / "root")], api.export(container))
        finally:
            api.remove_container(container, v=True)
        hosts = folder / "root/etc/hosts"
        if not hosts.parent.is_symlink():
            hosts.unlink(missing_ok=True)
            hosts.write_text("127.0.0.1 localhost sandbox\n")
            hosts.chmod(0o644)
        env = dict(entry.split("=", 1) for entry in api.inspect_image(image)["Config"]["Env"])
        (folder / "image.tmp").write_text(json.dumps({"image": image, "env": env}))
        os.replace(folder / "image.tmp", folder / "image.json")
    return True
