"""A module's weights on disk."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from capmend.errors import CapmendError
from capmend.support.arrays import load_arrays, save_arrays

SCALE = ":scale"
LARGE_MATRIX = 4096  # elements; a smaller one takes under 16 kB as it is


def save_tensors(
    path: Path, tensors: Mapping[str, Tensor], *, compact: bool = False, note: str | None = None
) -> None:
    """`compact` stores large matrices as int8 with a scale a row, in a quarter of the space."""
    stored = {}
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu()
        if compact and tensor.is_floating_point() and tensor.ndim == 2 and tensor.numel() >= LARGE_MATRIX:
            scale = tensor.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
            stored[name + SCALE] = scale.numpy()
            tensor = (tensor / scale).round().to(torch.int8)
        stored[name] = tensor.numpy()
    save_arrays(path, stored, **({} if note is None else {"note": note}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    """The tensors, and the note that was saved with them."""
    arrays, metadata = load_arrays(path)
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    for name in [name for name in tensors if name.endswith(SCALE)]:
        tensors[name.removesuffix(SCALE)] = tensors[name.removesuffix(SCALE)] * tensors.pop(name)
    return tensors, metadata.get("note", "")


def save_module(path: Path, module: nn.Module, *, compact: bool = False) -> None:
    save_tensors(path, module.state_dict(), compact=compact)


def load_module(path: Path, module: nn.Module) -> None:
    try:
        module.load_state_dict(load_tensors(path)[0])
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise CapmendError(f"{path} belongs to a model of another vocabulary or size: {cause}") from error


def copy_matching(source: nn.Module, target: nn.Module) -> None:
    """Start `target` from the tensors that `source` shares with it. Rows for new words stay as they are."""
    known = source.state_dict()
    with torch.no_grad():
        for name, tensor in target.state_dict().items():
            old = known.get(name)
            if old is None or old.ndim != tensor.ndim:
                continue
            if old.shape == tensor.shape:
                tensor.copy_(old)
            elif old.shape[1:] == tensor.shape[1:] and len(old) < len(tensor):
                tensor[: len(old)] = old
