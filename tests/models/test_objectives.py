"""The self-critical estimators against exact gradients, on a vocabulary small enough to enumerate."""

import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from capmend.decoding.packing import Packed, unroll
from capmend.text.vocabulary import END, PAD, START, UNK
from capmend.training import objectives
from capmend.training.objectives import cross_entropy, self_critical
from tests.models.toys import RECALL, REFERENCES, gradients, images_of, toy_context, toy_decoder
from tests.plain.decoders import transcribe

# All that two words and a limit of two tokens allow.
OUTCOMES = [(first, second) for first in (4, 5) for second in (END, 4, 5)]
WORTH = dict(zip(OUTCOMES, [1.0, 0.2, 3.0, 0.0, 2.0, 0.7], strict=True))


def reward(captions, owners):
    return np.array([WORTH[tuple(caption)] for caption in captions])


def chances(decoder, context, stage=-1, slot=True, temperature=1.0):
    """The probability of each outcome under the plain transcription."""
    model, result = transcribe(decoder), []
    for outcome in OUTCOMES:
        state, chance = model.start(context), 1
        for previous, word in itertools.pairwise([START, *outcome]):
            stages, state = model.step(state, torch.tensor([previous]), slot)
            allowed = [4, 5] if previous == START else [END, 4, 5]
            weights = stages[stage][0] ** (1 / temperature)
            chance = chance * weights[word] / weights[allowed].sum()
        result.append(chance)
    return torch.stack(result)


def expected_reward(*args, **options):
    return chances(*args, **options) @ torch.tensor(list(WORTH.values()), dtype=torch.float64)


def one_image():
    context = images_of(toy_context(vocab=6), 0)
    context.recalled[0, 1] = PAD  # so that the slot favours one of the two words
    return context


def flat(loss, decoder):
    return torch.cat([grad.flatten() for grad in gradients(loss, decoder).values()])


def expected_estimate(monkeypatch, decoder, context, branches, samples, **options):
    """The estimator's gradient, averaged over every way that the sampled rollouts can fall."""
    real = objectives.roll_out
    odds = [chances(decoder, context, **branch).detach() for branch in branches for _ in range(samples)]
    total = 0
    for draws in itertools.product(range(len(OUTCOMES)), repeat=len(odds)):
        script = iter(draws)

        def scripted(*args, script=script, **how):
            return (
                real(*args, **how)
                if not how["temperature"]
                else [list(OUTCOMES[next(script)]) for _ in range(samples)]
            )

        monkeypatch.setattr(objectives, "roll_out", scripted)
        loss = self_critical(decoder, context, reward, samples=samples, max_words=2, **options)
        total = total + loss.total / samples * np.prod(
            [p[i].item() for p, i in zip(odds, draws, strict=True)]
        )
    return flat(total, decoder)


@pytest.mark.parametrize(
    ("settings", "baseline", "samples"),
    [
        ({}, "greedy", 1),
        (RECALL, "mean", 2),
        ({"kind": "editnet"}, "greedy", 1),
        ({"kind": "dcnet"}, "greedy", 1),
    ],
)
def test_the_estimator_is_unbiased(monkeypatch, settings, baseline, samples):
    decoder, context = toy_decoder(vocab=6, dropout=0.5, **settings), one_image()
    estimate = expected_estimate(monkeypatch, decoder, context, [{}], samples, baseline=baseline)
    assert estimate.norm() > 0.1
    assert_close(estimate, flat(-expected_reward(decoder, context), decoder))


def test_at_a_temperature_the_estimator_is_unbiased_for_the_sharpened_model(monkeypatch):
    decoder, context, cool = toy_decoder(vocab=6, scale=2.0, **RECALL), one_image(), {"temperature": 0.5}
    exact = flat(-expected_reward(decoder, context, **cool), decoder)
    sampled = self_critical(decoder, context, reward, samples=6000, max_words=2, **cool)
    assert (flat(sampled.total / 6000, decoder) - exact).norm() < 0.1 * exact.norm()
    assert_close(expected_estimate(monkeypatch, decoder, context, [cool], 2, **cool), exact)


def test_the_recalled_word_estimator_is_unbiased(monkeypatch):
    decoder, context = toy_decoder(vocab=6, **RECALL), one_image()
    branches = [{}, {"slot": False}]
    estimate = expected_estimate(
        monkeypatch, decoder, context, branches, 1, baseline="greedy", recalled_reward=0.3
    )
    exact = -0.3 * expected_reward(decoder, context, slot=False) - 0.7 * expected_reward(decoder, context)
    assert_close(estimate, flat(exact, decoder))


def advantages(monkeypatch, decoder, **options):
    """Each branch's advantage, when stage 0, stage 1, the mixture and P^v draw set captions."""
    drawn = {(0, True): (0, 1), (1, True): (2, 3), (None, True): (4, 5), (None, False): (1, 0)}
    found = {}

    def scripted(branch, *_, temperature, **__):
        return [list(OUTCOMES[drawn[branch.stage, branch.slot][temperature == 0]])]

    def record(rollouts, advantage, *_):
        found[rollouts.branch.stage, rollouts.branch.slot] = advantage.item()
        return torch.zeros(())

    monkeypatch.setattr(objectives, "roll_out", scripted)
    monkeypatch.setattr(objectives, "_policy_loss", record)
    self_critical(decoder, one_image(), reward, samples=1, baseline="greedy", **options)
    return found


def test_the_advantages_of_eq_26(monkeypatch):
    found = advantages(monkeypatch, toy_decoder(vocab=6, **RECALL), recalled_reward=0.25)
    assert found == pytest.approx({(None, False): 0.25 * (0.2 - 1.0), (None, True): 0.75 * (2.0 - 0.2)})


def test_a_fine_stage_of_stackcap_is_also_measured_against_the_stage_before(monkeypatch):
    found = advantages(monkeypatch, toy_decoder(vocab=6, kind="stackcap"))
    expected = {
        (0, True): 1.0 - 0.2,
        (1, True): (3.0 - 0.0) + (3.0 - 1.0),
        (None, True): (2.0 - 0.7) + (2.0 - 3.0),
    }
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "share"), [("updown", 0.5), ("stackcap", None)])
def test_real_rollouts_come_from_the_distribution_that_is_differentiated(kind, share):
    decoder, context = toy_decoder(vocab=6, scale=2.0, kind=kind, dropout=0.5, **RECALL), one_image()
    loss = self_critical(decoder, context, reward, samples=6000, recalled_reward=share, max_words=2)
    if share is None:
        exact = sum(
            weight * expected_reward(decoder, context, stage) for stage, weight in enumerate([1, 2, 2])
        )
    else:
        exact = (expected_reward(decoder, context) + expected_reward(decoder, context, slot=False)) / 2
    exact = flat(-exact, decoder)
    assert loss.tokens == 12_000
    assert (flat(loss.total / 6000, decoder) - exact).norm() < 0.1 * exact.norm()


def test_the_reward_sees_the_end_token_and_each_captions_image():
    seen = []

    def spy(captions, owners):
        seen.extend(zip(captions, owners, strict=True))
        return np.zeros(len(captions))

    self_critical(toy_decoder(scale=1.0), toy_context(), spy, samples=20, max_words=4)
    assert [owner for _, owner in seen] == [0] * 20 + [1] * 20 + [2] * 20
    assert all(ids[-1] == END or len(ids) == 4 for ids, _ in seen)
    assert {ids[-1] == END for ids, _ in seen} == {True, False}
    assert not any({PAD, START, UNK} & set(ids) or END in ids[:-1] for ids, _ in seen)


def test_losses_add_up_over_the_parts_of_a_batch():
    decoder, context = toy_decoder(kind="dcnet", mse=True), toy_context()
    whole = cross_entropy(decoder, context, REFERENCES, mse=True)
    parts = [cross_entropy(decoder, images_of(context, i), [REFERENCES[i]], mse=True) for i in range(3)]
    assert_close(whole.total, sum(part.total for part in parts))
    assert whole.tokens == sum(part.tokens for part in parts)


@pytest.mark.parametrize("settings", [{}, RECALL])
def test_scheduled_sampling_feeds_the_models_own_words_even_at_a_huge_logit(settings):
    decoder, context = toy_decoder(**settings), images_of(toy_context(), 1)
    decoder.head.output.bias.data[9] = 1000
    packed = Packed.ended([[[4, 4, 4, 4]] * 200], torch.device("cpu"))
    x = unroll(decoder, *decoder.start(context), packed, 0.25).x[200:]
    sampled = (x == decoder.embedding(torch.tensor(9))).all(1)
    assert (sampled | (x == decoder.embedding(torch.tensor(4))).all(1)).all()
    assert sampled.float().mean().item() == pytest.approx(0.25, abs=0.05)
    assert (
        flat(cross_entropy(decoder, toy_context(), REFERENCES, sampling=0.5).total, decoder).isfinite().all()
    )
