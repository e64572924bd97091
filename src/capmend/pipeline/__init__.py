"""Caption, check and edit, step by step. Importing this package does not import torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capmend.pipeline.core import Pipeline


def load(*arguments: Any, **options: Any) -> "Pipeline":
    """Takes what `capmend.load` takes."""
    from capmend.pipeline import core

    return core.load(*arguments, **options)
