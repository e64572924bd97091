"""Where a training run keeps its state, what it runs on, and how it reports."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import torch
import torch.distributed as dist
from filelock import FileLock
from tqdm import tqdm

from capmend.support.machine import has_bfloat16

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """Under torchrun every process does the same work on its share of each batch, and only `main` writes."""

    folder: Path
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    seed: int = 0
    quiet: bool = False
    compile: bool = False  # whether decoders' steps go through torch.compile
    cpu_bfloat16: bool = False

    def precision(self) -> AbstractContextManager[object]:
        """What a training step runs under."""
        if self.cpu_bfloat16 and self.device.type == "cpu":
            native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
            return torch.autocast("cpu", torch.bfloat16, enabled=native)
        return torch.autocast("cuda", torch.bfloat16, enabled=has_bfloat16(self.device))

    @property
    def rank(self) -> int:
        return dist.get_rank() if dist.is_initialized() else 0

    @property
    def processes(self) -> int:
        return dist.get_world_size() if dist.is_initialized() else 1

    @property
    def main(self) -> bool:
        return self.rank == 0

    @property
    def speaks(self) -> bool:
        return self.main and not self.quiet

    def say(self, line: str) -> None:
        if self.speaks:
            tqdm.write(line, sys.stderr)

    def seed_for(self, *parts: object) -> int:
        """Seeds follow from the place in the run, so a resumed run needs no saved generator."""
        return zlib.crc32(repr((self.seed, *parts)).encode())

    def wait(self) -> None:
        if dist.is_initialized():
            dist.barrier()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Wait for any other run that is working in this folder, and keep others out."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "stage.lock") if self.main else nullcontext():
            self.wait()
            yield
            self.wait()

    def agree(self, value: T) -> T:
        """The main process's value."""
        box = [value]
        if dist.is_initialized():
            dist.broadcast_object_list(box)
        return box[0]

    def total(self, value: float) -> float:
        """The sum over processes."""
        if not dist.is_initialized():
            return value
        summed = torch.tensor(float(value), device=self.device)
        dist.all_reduce(summed)
        return summed.item()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12))
    try:
        yield
    finally:
        dist.destroy_process_group()
