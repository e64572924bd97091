"""Pretrained vision-language models, here or on a server, behind one interface."""

from typing import TYPE_CHECKING

from capmend.vlm import trial
from capmend.vlm.interface import Prompt, Reply, View, VisionLanguageModel
from capmend.vlm.server import ServerModel

if TYPE_CHECKING:
    import torch

__all__ = ["DEFAULT_VLM", "Prompt", "Reply", "View", "VisionLanguageModel", "open_vlm"]

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"


def open_vlm(name: str, device: "torch.device", *, exact: bool = False) -> VisionLanguageModel:
    """`name` is a Hugging Face id, a folder or a server's URL. Any but the default model is tested first."""
    model = untested(name, device, exact=exact)
    if name != DEFAULT_VLM:
        trial.admit(model)
    return model


def untested(name: str, device: "torch.device", *, exact: bool = False) -> VisionLanguageModel:
    """Weights load at first use."""
    if name.lower().startswith(("http://", "https://")):
        return ServerModel(name)
    from capmend.vlm.files import ModelFiles

    files = ModelFiles.find(name)
    if device.type == "cpu" and not exact:
        from capmend.vlm.smolvlm import SmolVLM, has_fast_path

        if has_fast_path(files):
            return SmolVLM(files)
    from capmend.vlm.pretrained import TransformersModel

    return TransformersModel(files, device)
