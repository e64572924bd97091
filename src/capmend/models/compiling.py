"""Fewer kernel launches on a GPU, where a recurrent step is many small operations."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from capmend.models.backbone import Backbone


def compile_steps(model: nn.Module, backend: str | Callable[..., Any] = "inductor") -> None:
    """Run each backbone's step through `torch.compile`, in training and in search.

    The weights and their names stay as they are. Call it last: a later copy would step the original.
    """
    for module in model.modules():
        if isinstance(module, Backbone):
            vars(module)["advance"] = torch.compile(module.advance, backend=backend, dynamic=True)
