"""This machine's cores, caches and accelerator."""

import ctypes
import os
import platform
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from capmend.errors import CapmendError

if TYPE_CHECKING:
    import torch


def cores() -> int:
    """The cores to work on. OMP_NUM_THREADS, which torchrun and Ray set for each worker, limits them."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Stop glibc from handing a training step's large temporaries back to the kernel after every use."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**30)
        libc.mallopt(mmap_max, 0)


def cache_folder() -> Path:
    return Path(os.environ.get("CAPMEND_CACHE") or user_cache_path("capmend"))


def features_folder() -> Path:
    return Path(os.environ.get("CAPMEND_FEATURES") or cache_folder() / "features")


def pick_device(name: str) -> "torch.device":
    """ "auto" takes CUDA, else MPS, else the CPU. Under torchrun, each process takes its own GPU."""
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, found in present.items() if found)
    if name == "cuda" and present["cuda"]:
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    kind, _, index = name.partition(":")
    if not present.get(kind) or not (index or "0").isdigit():
        choices = ", ".join(kind for kind, found in present.items() if found)
        raise CapmendError(f"there is no device {name!r} here; choose from auto, {choices}")
    return torch.device(name)
