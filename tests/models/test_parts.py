import pytest
import torch
from pydantic import ValidationError
from torch.testing import assert_close

from capmend.decoding.forcing import log_likelihood
from capmend.errors import CapmendError
from capmend.models.build import DecoderSettings
from capmend.models.ensemble import Ensemble
from capmend.models.layers import Dropout
from tests.models.toys import REFERENCES, toy_context, toy_decoder


@pytest.mark.parametrize("rate", [0.1, 0.4, 0.5])
def test_dropout_drops_its_share_at_every_byte_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    out = Dropout(rate)(torch.ones(40_000, 8))
    assert (out == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.012)
    assert out.mean().item() == pytest.approx(1, abs=0.01)


def test_an_ensemble_is_a_weighted_mean_of_probabilities():
    members, context = [toy_decoder(kind="editnet"), toy_decoder(kind="dcnet")], toy_context()
    a, b, both = (
        log_likelihood(d, context, REFERENCES[2])[1].exp() for d in [*members, Ensemble(members, [3, 1])]
    )
    assert_close(both, 0.75 * a + 0.25 * b)


def test_an_ensemble_refuses_bad_weights():
    for weights in ([0], [-1], [1, 1]):
        with pytest.raises(CapmendError, match="weight"):
            Ensemble([toy_decoder()], weights)


@pytest.mark.parametrize(
    "settings",
    [{"kind": "aoanet", "hidden": 12}, {"kind": "dcnet", "hidden": 7}, {"mse": True}, {"dropout": 1}],
)
def test_settings_that_cannot_be_built_are_refused(settings):
    with pytest.raises(ValidationError):
        DecoderSettings(**settings)
