"""Which GPUs a container gets."""

import os
from typing import Any

import docker

from harness.errors import Skipped

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")  # the second is WSL's


def request() -> Any:
    """For those that CUDA_VISIBLE_DEVICES names, as Ray and Slurm set it, and else for all."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return docker.types.DeviceRequest(count=-1, capabilities=[["gpu"]])
    devices = []
    for name in map(str.strip, visible.split(",")):
        if not (name.isdigit() or name.startswith(("GPU-", "MIG-"))):
            break  # as CUDA does, at -1 for example
        devices.append(name)
    if not devices:
        raise Skipped("It needs a gpu, and CUDA_VISIBLE_DEVICES names none.")
    return docker.types.DeviceRequest(device_ids=devices, capabilities=[["gpu"]])


def check_driver(api: docker.APIClient) -> None:
    """Spares a machine without one from building the image."""
    local = api.base_url == "http+docker://localhost"
    if local and not any(map(os.path.exists, _DRIVER_FILES)):
        raise Skipped("It needs a gpu, and this machine has no NVIDIA driver.")
