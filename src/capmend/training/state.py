"""A stage's state on disk: one file to go on from, and one with its best weights."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import nn

from capmend.errors import refuse_newer
from capmend.storage.weights import load_tensors, save_tensors

VERSION = 1


@dataclass
class Progress:
    step: int = 0
    best: float | None = None
    since_best: int = 0
    flat_epochs: int = 0
    loss_sum: float = 0.0  # of the epoch under way
    tokens: float = 0.0
    seconds: float = 0.0
    done: bool = False
    history: list[dict[str, float]] = field(default_factory=list)  # one entry an epoch


class StageFiles:
    def __init__(self, folder: Path, name: str) -> None:
        self.state = folder / f"{name}.state.safetensors"
        self.best = folder / f"{name}.best.safetensors"

    def save(self, progress: Progress, module: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        """A finished stage keeps only its history, since the best weights have their own file."""
        tensors = {}
        if not progress.done:
            tensors = {f"module/{name}": tensor for name, tensor in module.state_dict().items()}
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
        save_tensors(self.state, tensors, note=json.dumps({"version": VERSION, **asdict(progress)}))

    def read(self) -> tuple[Progress, dict[str, torch.Tensor]]:
        if not self.state.exists():
            return Progress(), {}
        tensors, note = load_tensors(self.state)
        fields = json.loads(note)
        refuse_newer(self.state, fields.pop("version"), VERSION)
        return Progress(**fields), tensors


def restore(tensors: dict[str, torch.Tensor], module: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    weights = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in tensors.items():
        owner, _, name = key.partition("/")
        if owner == "module":
            weights[name] = tensor
        else:
            index, _, name = name.partition("/")
            moments.setdefault(int(index), {})[name] = tensor.clone()
    module.load_state_dict(weights)
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
