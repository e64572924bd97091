"""Fewer kernel launches on a GPU, where a recurrent step is many small operations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from capmend.errors import first_line
from capmend.models.backbone import Backbone

# A step is compiled anew for the first word, for sampling, and for each dimension that falls to 1.
RECOMPILE_LIMIT = 32
Step = Callable[..., Any]


@contextmanager
def compiled_steps(
    model: nn.Module, note: Callable[[str], None], backend: str | Step = "inductor"
) -> Iterator[None]:
    """Within this, each backbone's training step runs through `torch.compile`, for as long as that works.

    Afterwards the model is as it was. Do not copy it meanwhile: the copy would step the original.
    """
    backbones = [module for module in model.modules() if isinstance(module, Backbone)]
    for backbone in backbones:
        vars(backbone)["advance"] = _compiled(backbone, note, backend)
    try:
        with torch._dynamo.config.patch(recompile_limit=RECOMPILE_LIMIT):
            yield
    finally:
        torch.compiler.reset()  # so that one stage's graphs do not count against the next stage's limit
        for backbone in backbones:
            del vars(backbone)["advance"]


def _compiled(backbone: Backbone, note: Callable[[str], None], backend: str | Step) -> Step:
    plain = backbone.advance
    compiled = torch.compile(plain, backend=backend, dynamic=True, fullgraph=True)  # the limit is an error

    def advance(*inputs: Any) -> Any:
        if not backbone.training:  # dev checks are few, and have shapes of their own
            return plain(*inputs)
        try:
            return compiled(*inputs)
        except Exception as error:  # no Triton, no compiler, an old card, the limit: they share no class
            result = plain(*inputs)  # an error of the step's own is raised here
            vars(backbone)["advance"] = plain
            note(f"going on without torch.compile: {first_line(error)}")
            return result

    return advance
