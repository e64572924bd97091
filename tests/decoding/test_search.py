import math
from collections import Counter

import pytest
import torch
from torch.testing import assert_close

from capmend.decoding.beam import SearchSettings, beam_search
from capmend.decoding.constraints import compile_rules
from capmend.decoding.forcing import log_likelihood
from capmend.decoding.sampling import sample
from capmend.text.vocabulary import END
from tests.decoding.bigram import Bigram
from tests.models.toys import images_of, toy_context, toy_decoder


def search(*images, n_best=1, **settings):
    model, vocabulary = Bigram.of(*images)
    found = beam_search(model, model.context, SearchSettings(**settings), n_best=n_best)
    return (
        [" ".join(vocabulary.decode(h.tokens)) for hypotheses in found for h in hypotheses],
        found[0][0],
        model,
    )


def test_beams_that_never_end_give_the_best_unfinished_caption():
    moves = {"<start>": {"x": 0.6, "y": 0.4}, "x": {"x": 0.6, "y": 0.4}, "y": {"x": 0.5, "y": 0.5}}
    texts, best, _ = search(moves, beam=2, max_words=4, block_ngrams=0)
    assert (texts, best.score) == (["x x x x"], pytest.approx(4 * math.log(0.6)))


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_finished_caption_beats_one_that_runs_away(penalty):
    loop = {"x": 0.7, "y": 0.3}
    moves = {"<start>": {"dog": 0.1, "x": 0.9}, "dog": {"<end>": 0.99}, "x": loop, "y": loop}
    texts, best, _ = search(moves, beam=3, max_words=5, block_ngrams=0, length_penalty=penalty)
    assert texts == ["dog"]
    assert best.score == pytest.approx(math.log(0.099) / 2**penalty)


def test_specials_and_the_empty_caption_are_never_written():
    moves = {"<start>": {"<end>": 0.4, "<unk>": 0.3, "<pad>": 0.2, "<start>": 0.09, "dog": 0.01}}
    moves["dog"] = {"<unk>": 0.9, "<end>": 0.1}
    texts, best, model = search(moves)
    assert (texts, best.tokens) == (["dog"], [4])
    torch.manual_seed(0)
    many = Bigram(model.table.expand(30, -1, -1))
    assert sample(many, many.context, temperature=1, max_words=20) == [[4]] * 30


def test_a_length_penalty_favours_the_longer_caption():
    moves = {
        "<start>": {"dog": 1},
        "dog": {"<end>": 0.55, "runs": 0.45},
        "runs": {"far": 1},
        "far": {"<end>": 1},
    }
    assert search(moves)[0] == ["dog"]
    assert search(moves, length_penalty=1)[0] == ["dog runs far"]
    assert search(moves, n_best=2)[0] == ["dog", "dog runs far"]


@pytest.mark.parametrize(("penalty", "last"), [(0, "bench"), (0.6, "bench"), (0.8, "book")])
def test_a_repeat_penalty_charges_content_words_alone(penalty, last):
    moves = {"<start>": {"a": 1}, "a": {"bench": 0.6, "book": 0.3}, "bench": {"with": 0.99, "<end>": 0.01}}
    model, vocabulary = Bigram.of(moves | {"with": {"a": 1}, "book": {"<end>": 1}})
    settings = SearchSettings(beam=1, max_words=5, repeat_penalty=penalty)  # log(0.6 / 0.3) is 0.69
    ((best,),) = beam_search(model, model.context, settings, constraints=compile_rules(None, vocabulary))
    assert vocabulary.decode(best.tokens) == ["a", "bench", "with", "a", last]


@pytest.mark.parametrize("n", [1, 2, 3])
def test_no_ngram_is_repeated(n):
    table = torch.randn(8, 9, 9, generator=torch.Generator().manual_seed(n)) * 3
    table[..., END] = -40
    model = Bigram(table.log_softmax(2))

    def most_repeated(block):
        found = beam_search(model, model.context, SearchSettings(max_words=12, block_ngrams=block))
        grams = [Counter(tuple(h.tokens[i : i + n]) for i in range(len(h.tokens) - n + 1)) for (h,) in found]
        return max(max(counts.values()) for counts in grams)

    assert most_repeated(n) == 1 < most_repeated(0)


def test_a_callers_filter_sees_each_prefix_and_steers_the_search():
    ends = {"dog": {"<end>": 1}, "cat": {"<end>": 1}}
    model, vocabulary = Bigram.of({"<start>": {"a": 1}, "a": {"dog": 0.7, "cat": 0.3}, **ends})
    seen = []

    def favour_cats(log_probs, prefixes):
        seen.append((vocabulary.decode(prefixes.words[0].tolist()), prefixes.words_left))
        log_probs[:, vocabulary.ids["dog"]] -= 1
        return log_probs

    settings = SearchSettings(beam=1, max_words=5)
    ((best,),) = beam_search(model, model.context, settings, filters=[favour_cats])
    assert (vocabulary.decode(best.tokens), best.score) == (["a", "cat"], pytest.approx(math.log(0.3)))
    assert seen == [([], 5), (["a"], 4), (["a", "cat"], 3)]


def test_the_search_stops_early_and_drops_finished_images():
    short = {"<start>": {"dog": 1}, "dog": {"<end>": 1}}
    long = {"<start>": {"dog": 1}, "dog": {"runs": 1}, "runs": {"far": 1}, "far": {"<end>": 1}}
    texts, _, model = search(short, long, short)
    assert texts == ["dog", "dog runs far", "dog"]
    assert [len(rows) for rows in model.read] == [3, 9, 3, 3]


@pytest.mark.parametrize(("temperature", "share"), [(1.0, 0.75), (0.5, 0.9), (0.0, 1.0)])
def test_samples_follow_the_distribution(temperature, share):
    ends = {"x": {"<end>": 1}, "y": {"<end>": 1}}
    model, _ = Bigram.of(
        {"<start>": {"x": 0.6, "y": 0.2, "<unk>": 0.2}, **ends}, {"<start>": {"y": 1}, "y": {"y": 1}}
    )
    torch.manual_seed(0)
    many = Bigram(model.table.repeat(2000, 1, 1))
    drawn = sample(many, many.context, temperature=temperature, max_words=4)
    first, second = drawn[::2], drawn[1::2]
    assert first.count([4]) / 2000 == pytest.approx(share, abs=0.03)
    assert second.count([5] * 4) > 1990


def test_the_likelihood_of_a_decoder_that_only_steps():
    model, _ = Bigram.of({"<start>": {"x": 0.6, "y": 0.4}, "x": {"<end>": 0.5}, "y": {"x": 0.3}}, {})
    twice = Bigram(model.table[[0, 0]])
    one, two = log_likelihood(twice, twice.context, [[4], [5, 4]])
    assert_close(torch.cat([one, two]).exp(), torch.tensor([0.6, 0.5, 0.4, 0.3, 0.5]))


def test_no_images_give_no_captions():
    decoder, context = toy_decoder(), images_of(toy_context())
    assert beam_search(decoder, context, SearchSettings()) == []
