"""From settings to a decoder."""

from collections.abc import Callable

from capmend.models.aoanet import AoANet
from capmend.models.att2 import Att2All, Att2In
from capmend.models.backbone import Backbone
from capmend.models.dcnet import DCNet
from capmend.models.decoder import Decoder
from capmend.models.editnet import EditNet
from capmend.models.settings import DecoderSettings, Kind
from capmend.models.stackcap import StackCap
from capmend.models.updown import UpDown

__all__ = ["BACKBONES", "Decoder", "DecoderSettings", "build_decoder"]

BACKBONES: dict[Kind, Callable[[DecoderSettings, int], Backbone]] = {
    "updown": UpDown,
    "att2in": Att2In,
    "att2all": Att2All,
    "stackcap": StackCap,
    "aoanet": AoANet,
    "editnet": EditNet,
    "dcnet": DCNet,
}


def build_decoder(settings: DecoderSettings, vocab_size: int, feature_dim: int) -> Decoder:
    """An untrained decoder. A parameter that has a vocabulary axis has it first."""
    return Decoder(settings, BACKBONES[settings.kind](settings, feature_dim), vocab_size, feature_dim)
