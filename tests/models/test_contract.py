"""What every decoder promises, with and without recall."""

import itertools
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load, save
from torch.nn.functional import pad
from torch.testing import assert_close

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.decoding.forcing import log_likelihood, trace
from capmend.decoding.sampling import sample
from capmend.models.build import BACKBONES
from capmend.models.context import Context
from capmend.models.ensemble import Ensemble
from capmend.models.pointer import Pointer
from capmend.text.vocabulary import END, START
from capmend.training.objectives import cross_entropy, self_critical
from tests.models.toys import EVERY_DECODER, RECALL, REFERENCES, VOCAB, images_of, toy_context, toy_decoder

SEARCH = SearchSettings(max_words=5)


@pytest.fixture(params=[*EVERY_DECODER, "ensemble"])
def make(request):
    """Builds in training mode with dropout, which decoding has to switch off by itself."""
    if request.param == "ensemble":
        members = [EVERY_DECODER[name] for name in ("updown+recall", "editnet", "dcnet")]
        return lambda **more: Ensemble(
            [toy_decoder(dropout=0.5, **member, **more) for member in members], [2, 1, 1]
        )
    return lambda **more: toy_decoder(dropout=0.5, **EVERY_DECODER[request.param], **more)


def words(found):
    return [[hypothesis.tokens for hypothesis in image] for image in found]


def test_rows_sum_to_one_and_stepping_equals_the_training_path(make):
    decoder, context = make().eval(), toy_context()
    forced = log_likelihood(decoder, context, [references[0] for references in REFERENCES])
    for image, references in enumerate(REFERENCES):
        encoded, state = decoder.start(images_of(context, image))
        stepped = []
        for previous, word in itertools.pairwise([START, *references[0], END]):
            log_probs, state, _ = decoder.step(encoded, state, torch.tensor([previous]))
            assert log_probs.exp().sum().item() == pytest.approx(1)
            stepped.append(log_probs[0, word])
        assert_close(forced[image], torch.stack(stepped))
    if not isinstance(decoder, Ensemble) and not decoder.coarse:  # coarse stages add losses of their own
        loss = cross_entropy(decoder, context, [references[:1] for references in REFERENCES])
        assert_close(loss.total, -torch.cat(forced).sum())


def test_beam_one_is_greedy(make):
    decoder, context = make(), toy_context()
    settings = SearchSettings(beam=1, max_words=5, block_ngrams=0, length_penalty=0.7)
    assert [best for (best,) in words(beam_search(decoder, context, settings))] == sample(
        decoder, context, temperature=0, max_words=5
    )
    assert all(module.training for module in decoder.modules())


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_is_exhaustive(make, penalty):
    decoder, context = make(vocab=7), toy_context(vocab=7)
    captions = [list(ids) for n in (1, 2, 3) for ids in itertools.product([4, 5, 6], repeat=n)]
    settings = SearchSettings(beam=120, max_words=3, block_ngrams=0, length_penalty=penalty)
    found = beam_search(decoder, context, settings, n_best=4)
    for image, best in enumerate(found):
        likelihoods = log_likelihood(decoder, images_of(context, *[image] * len(captions)), captions)
        scores, order = torch.stack([log_p.sum() / len(log_p) ** penalty for log_p in likelihoods]).topk(4)
        assert [h.tokens for h in best] == [captions[i] for i in order]
        assert [h.score for h in best] == pytest.approx(scores.tolist(), abs=1e-5)


def test_batch_equals_single(make):
    decoder, context = make(), toy_context()
    singly = [beam_search(decoder, images_of(context, i), SEARCH, n_best=2)[0] for i in range(3)]
    assert words(beam_search(decoder, context, SEARCH, n_best=2)) == words(singly)


def test_padding_changes_nothing(make):
    decoder, c = make(), toy_context()
    regions, evidence = (pad(x, (0, 0, 0, 2), value=50.0) for x in (c.regions, c.evidence))
    mask, recalled, draft = (pad(x, (0, 2)) for x in (c.region_mask, c.recalled, c.draft))
    wider = Context(c.pooled, regions, mask, recalled, evidence, draft, c.word_scores)
    assert_close(log_likelihood(decoder, wider, REFERENCES[2]), log_likelihood(decoder, c, REFERENCES[2]))


def test_an_image_with_no_regions_words_or_draft_harms_no_other(make):
    decoder, context = make(), toy_context()
    before = words(beam_search(decoder, context, SEARCH))
    context.region_mask[1] = False
    after = words(beam_search(decoder, context, SEARCH))
    assert after[::2] == before[::2]
    alone = images_of(context, 1)
    alone = replace(
        alone, recalled=alone.recalled[:, :0], evidence=alone.evidence[:, :0], draft=alone.draft[:, :0]
    )
    assert words(beam_search(decoder, alone, SEARCH)) == [after[1]]


def test_save_and_load_changes_nothing(make):
    decoder, other, context = make(), make(seed=1), toy_context()
    other.load_state_dict(load(save(decoder.state_dict())))
    assert beam_search(other, context, SEARCH) == beam_search(decoder, context, SEARCH)


def test_only_a_first_axis_grows_with_the_vocabulary(make):
    small, large = make().state_dict(), make(vocab=VOCAB + 1).state_dict()
    assert all(small[name].shape[1:] == large[name].shape[1:] for name in small)


def test_a_trace_has_a_row_for_each_word(make):
    decoder = make()
    first, empty, _ = trace(decoder, toy_context(), [[4, 5, 6], [], [7]])
    widths = {"attention": (4,), "recalled_weights": (3,), "switch": (), "copy_gate": ()}
    points = any(isinstance(part, Pointer) for part in getattr(decoder, "modules", tuple)())
    widths["alignment"] = (4 + points,)  # a pointer also weighs the draft's end
    assert first
    for name, part in first.items():
        assert (part.shape, len(empty[name])) == ((3, *widths[name]), 0)
        if widths[name]:
            assert_close(part.sum(1), torch.ones(3).double())
        assert part.min() >= 0


@pytest.mark.parametrize("name", EVERY_DECODER)
def test_it_learns_a_toy_task(name):
    decoder, context = (
        toy_decoder(scale=1.0, **EVERY_DECODER[name] | {"hidden": 16, "layers": 1}),
        toy_context(),
    )
    references = [[[4, 5, 6]], [[7]], [[9, 8]]]
    optimiser = torch.optim.Adam(decoder.parameters(), 0.03, fused=True)
    for _ in range(40):
        optimiser.zero_grad()
        cross_entropy(decoder, context, references).total.backward()
        optimiser.step()
    assert words(beam_search(decoder, context, SEARCH)) == references


@pytest.mark.parametrize("kind", BACKBONES)
def test_bfloat16_autocast(kind):
    decoder = toy_decoder(scale=1.0, kind=kind, mse=kind in ("editnet", "dcnet"), **RECALL).float()
    context = Context(
        **{k: v.float() if v.is_floating_point() else v for k, v in vars(toy_context()).items()}
    )
    exact = cross_entropy(decoder, context, REFERENCES, mse=decoder.settings.mse).total
    with torch.autocast("cpu", torch.bfloat16):
        loss = cross_entropy(decoder, context, REFERENCES, mse=decoder.settings.mse).total
        sampled = cross_entropy(decoder, context, REFERENCES, sampling=0.5).total
        policy = self_critical(decoder, context, lambda c, _: list(map(len, c)), samples=2, max_words=3).total
        assert len(beam_search(decoder, context, SEARCH)) == 3
    (loss + sampled + policy).backward()
    assert (loss.dtype, loss.item()) == (torch.float32, pytest.approx(exact.item(), rel=0.02))
    assert all(p.grad.isfinite().all() for p in decoder.parameters())
