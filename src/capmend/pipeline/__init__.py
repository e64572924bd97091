"""Caption, check and edit, step by step. Importing this package does not import torch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capmend.pipeline.model import Model


def load(*arguments: Any, **options: Any) -> "Model":
    """Takes what `capmend.load` takes."""
    from capmend.pipeline import model

    return model.load(*arguments, **options)
