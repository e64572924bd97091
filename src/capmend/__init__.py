"""Caption images, and mend the captions they already have.

The names in `__all__` are the public interface. They load at first use, so scoring never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capmend.api import Model, load
    from capmend.errors import CapmendError
    from capmend.metrics.scoring import Scores, score
    from capmend.results import Caption, Edit, Edited, Rules
    from capmend.training.train import train

__all__ = ["CapmendError", "Caption", "Edit", "Edited", "Model", "Rules", "Scores", "load", "score", "train"]

_HOMES = {
    "CapmendError": "errors",
    "Model": "api",
    "load": "api",
    "Scores": "metrics.scoring",
    "score": "metrics.scoring",
    "train": "training.train",
    **dict.fromkeys(("Caption", "Edit", "Edited", "Rules"), "results"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capmend' has no attribute {name!r}")
    return getattr(import_module(f"capmend.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
