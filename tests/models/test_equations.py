"""Values and gradients against the plain transcriptions."""

import pytest
import torch
from torch.testing import assert_close

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.models.editnet import hard_selection
from capmend.training.objectives import cross_entropy
from tests.models.toys import EVERY_DECODER, RECALL, REFERENCES, gradients, toy_context, toy_decoder
from tests.plain import procedures
from tests.plain.decoders import transcribe

ABLATIONS = {
    "guide alone": {"guide": True},
    "slot alone": {"slot": True},
    "recall as in the paper": {"guide": True, "slot": True},
    "no visual features": {"kind": "editnet", "visual": False},
    "no context gate": {"kind": "editnet", "context_gate": False},
    "Copy-LSTM alone": {"kind": "editnet", "visual": False, "context_gate": False},
    "soft SCMA": {"kind": "editnet", "soft_scma": True},
    "editnet with MSE": {"kind": "editnet", "mse": True},
    "dcnet with MSE": {"kind": "dcnet", "mse": True},
}
CASES = EVERY_DECODER | ABLATIONS


def check(decoder, context=None, **options):
    context = context or toy_context()
    loss = cross_entropy(decoder, context, REFERENCES, **options)
    options.pop("sampling", None)
    total, tokens = procedures.cross_entropy(transcribe(decoder), context, REFERENCES, **options)
    assert loss.tokens == tokens == 22
    assert_close(loss.total, total)
    ours = gradients(loss.total, decoder)
    assert_close(ours, gradients(total, decoder))
    assert [name for name, grad in ours.items() if not grad.any()] == []


@pytest.mark.parametrize("name", CASES)
def test_loss_and_gradients(name):
    decoder = toy_decoder(**CASES[name])
    check(decoder, mse=decoder.settings.mse)


@pytest.mark.parametrize("name", ["aoanet", "stackcap+recall"])
def test_label_smoothing(name):
    check(toy_decoder(**CASES[name]), smoothing=0.2)


@pytest.mark.parametrize("name", ["updown+recall", "editnet", "dcnet+pointer"])
def test_the_scheduled_sampling_path_when_it_draws_nothing(name):
    check(toy_decoder(**CASES[name]), sampling=1e-12)


def test_a_word_recalled_twice_gets_both_weights():
    context = toy_context()
    context.recalled[0] = torch.tensor([4, 5, 4])
    decoder = toy_decoder(**RECALL)
    check(decoder, context)
    log_probs, _, _ = decoder.step(*decoder.start(context), torch.ones(3, dtype=torch.long))
    assert_close(log_probs.exp().sum(1), torch.ones(3).double())


def test_a_word_that_a_draft_has_twice_gets_both_weights_and_its_gradient_once():
    decoder, context = toy_decoder(**CASES["editnet+recall+pointer"]), toy_context()
    context.draft[2] = torch.tensor([6, 4, 6, 4])
    check(decoder, context)
    first, plain = torch.ones(3, dtype=torch.long), transcribe(decoder)
    ours, theirs = (
        decoder.step(*decoder.start(context), first)[0],
        plain.step(plain.start(context), first)[0][0],
    )
    assert_close(ours.exp(), theirs)
    assert_close(gradients(ours[2, 6], decoder), gradients(theirs[2, 6].log(), decoder))


@pytest.mark.parametrize("name", EVERY_DECODER)
def test_beams(name):
    decoder, context = toy_decoder(**CASES[name]), toy_context()
    found = beam_search(decoder, context, SearchSettings(beam=3, max_words=5, block_ngrams=0))
    for image, (best,) in enumerate(found):
        words, log_prob = procedures.beam_search(transcribe(decoder), context, image, 3, 5)
        assert (best.tokens, best.score) == (words, pytest.approx(log_prob, abs=1e-5))


def test_scma_copies_exactly_and_only_the_winner_has_a_gradient():
    alpha, cells = torch.tensor([0.3, 0.6, 0.1], requires_grad=True), torch.randn(3, 4)
    copied = hard_selection(alpha[None]) @ cells
    assert torch.equal(copied[0], cells[1])
    copied.sum().backward()
    assert_close(alpha.grad, torch.tensor([0, cells[1].sum(), 0]))
