"""This machine's cores, caches and accelerator."""

import ctypes
import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from capmend.errors import CapmendError, ResourceError

if TYPE_CHECKING:
    import torch

# File system types, as Linux and macOS name them. Windows keeps its cache folder on a local disk.
NETWORK_DISKS = frozenset((
    "nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "afpfs", "webdav", "9p", "lustre", "gpfs", "beegfs",
    "ceph", "panfs", "wekafs", "gfs2", "ocfs2", "fuse.ceph-fuse", "fuse.glusterfs", "fuse.sshfs",
))  # fmt: skip
LOCAL_DISK = Path("/var/tmp")  # unlike /tmp, it outlasts a restart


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
    """The default folder is closed to other accounts, since the journal of a run holds its captions."""
    if chosen := os.environ.get("CAPMEND_CACHE"):
        return Path(chosen)
    folder = user_cache_path("capmend")
    with suppress(OSError):  # a read-only cache can still be read, and a failed write is reported later
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    return folder


def features_folder() -> Path:
    """It holds SQLite files, which a network disk can corrupt. So by default it is on a local one."""
    if chosen := os.environ.get("CAPMEND_FEATURES"):
        return Path(chosen)
    folder = cache_folder()
    if not os.environ.get("CAPMEND_CACHE") and _is_on_network(folder):
        folder = _private_local_folder()
    return folder / "features"


def _is_on_network(path: Path) -> bool:
    import psutil

    path = path.resolve()
    kinds = {Path(disk.mountpoint): disk.fstype for disk in psutil.disk_partitions(all=True)}
    return next((kinds[place] for place in (path, *path.parents) if place in kinds), "") in NETWORK_DISKS


def _private_local_folder() -> Path:
    folder = LOCAL_DISK / f"capmend-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & 0o077:
            raise PermissionError("it is not a private folder of yours")
    except OSError as error:
        raise unwritable_cache(folder, error, "CAPMEND_FEATURES") from error
    return folder


def unwritable_cache(path: Path, error: Exception, variable: str) -> ResourceError:
    """`variable` is the one that moves this cache."""
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return ResourceError(
        f"the cache {path} cannot be written: {cause}; "
        f"make room there or make it writable, or set {variable} to another folder"
    )


def pick_device(name: str) -> "torch.device":
    """Under torchrun, each process takes its own GPU. MPS has never been run, so `auto` does not take it."""
    import torch

    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        name = "cuda" if counts["cuda"] else "cpu"
    if name == "cuda" and counts["cuda"]:
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    kinds = [kind for kind, count in counts.items() if count]
    if name not in {*kinds, *(f"{kind}:{index}" for kind in kinds for index in range(counts[kind]))}:
        raise CapmendError(f"there is no device {name!r} here; choose from auto, {', '.join(kinds)}")
    return torch.device(name)


def has_bfloat16(device: "torch.device | str") -> bool:
    """Cards older than Ampere only emulate it, which is slower than fp32."""
    if not str(device).startswith("cuda"):
        return False
    import torch

    return torch.cuda.is_bf16_supported(including_emulation=False)
