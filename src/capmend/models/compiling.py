"""Fewer kernel launches on a GPU, where a recurrent step is many small operations."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from capmend.models.backbone import Backbone

# A step is compiled anew for the first word, for sampling, and for each dimension that falls to 1.
RECOMPILE_LIMIT = 32


@contextmanager
def compiled_steps(model: nn.Module) -> Iterator[None]:
    """Within this, each backbone's step runs through `torch.compile`, or as it is where that fails.

    Afterwards the model is as it was. Do not copy it meanwhile: the copy would step the original.
    """
    backbones = [module for module in model.modules() if isinstance(module, Backbone)]
    for backbone in backbones:
        vars(backbone)["advance"] = torch.compile(backbone.advance, dynamic=True)
    try:
        with torch._dynamo.config.patch(recompile_limit=RECOMPILE_LIMIT, suppress_errors=True):
            yield
    finally:
        torch.compiler.reset()  # so that one stage's graphs do not count against the next stage's limit
        for backbone in backbones:
            del vars(backbone)["advance"]
