"""Check image captions, mend them, and write new ones.

The names in `__all__` are the public interface. They load at first use, so scoring never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from capmend.support.privacy import disable_telemetry

if TYPE_CHECKING:
    from capmend.errors import CapmendError
    from capmend.metrics.scoring import Scores, score
    from capmend.pipeline.model import Model, load
    from capmend.pipeline.teach import teach
    from capmend.results import Caption, Checked, Claim, Edit, Edited, Fix, Rules
    from capmend.training.train import train

__all__ = [
    "CapmendError",
    "Caption",
    "Checked",
    "Claim",
    "Edit",
    "Edited",
    "Fix",
    "Model",
    "Rules",
    "Scores",
    "load",
    "score",
    "teach",
    "train",
]

disable_telemetry()

_HOMES = {
    "CapmendError": "errors",
    "Model": "pipeline.model",
    "load": "pipeline.model",
    "Scores": "metrics.scoring",
    "score": "metrics.scoring",
    "teach": "pipeline.teach",
    "train": "training.train",
    **dict.fromkeys(("Caption", "Checked", "Claim", "Edit", "Edited", "Fix", "Rules"), "results"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capmend' has no attribute {name!r}")
    return getattr(import_module(f"capmend.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
