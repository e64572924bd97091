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


@contextmanager
def compiled_steps(
    model: nn.Module, note: Callable[[str], None], backend: str | Callable[..., Any] = "inductor"
) -> Iterator[None]:
    """Within this, each backbone's training step runs through `torch.compile`, for as long as that works.

    Afterwards the model is as it was. Do not copy it meanwhile: the copy would step the original.
    """
    backbones = [module for module in model.modules() if isinstance(module, Backbone)]
    for backbone in backbones:
        vars(backbone)["advance"] = _CompiledStep(backbone, note, backend)
    try:
        yield
    finally:
        for backbone in backbones:
            del vars(backbone)["advance"]


class _CompiledStep:
    def __init__(
        self, backbone: Backbone, note: Callable[[str], None], backend: str | Callable[..., Any]
    ) -> None:
        self.backbone, self.plain, self.note, self.backend = backbone, backbone.advance, note, backend
        self.compiled: Callable[..., Any] | None = None
        self.failed = False

    def __call__(self, *inputs: Any) -> Any:
        if self.failed or not self.backbone.training:  # dev checks are few, and have shapes of their own
            return self.plain(*inputs)
        try:
            self.compiled = self.compiled or torch.compile(  # type: ignore[call-overload]
                self.plain,
                backend=self.backend,
                dynamic=True,
                fullgraph=True,  # which makes passing the limit an error
                recompile_limit=RECOMPILE_LIMIT,
                isolate_recompiles=True,
            )
            return self.compiled(*inputs)
        except Exception as error:  # no Triton, no compiler, an old card, the limit: they share no class
            result = self.plain(*inputs)  # an error of the step's own is raised here
            self.failed = True
            self.note(f"going on without torch.compile: {first_line(error)}")
            return result
