"""The int8 graphs, against the same model in transformers."""

from importlib.resources import files

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from capmend.errors import CapmendError
from capmend.text.tokenizer import tokenize
from capmend.vlm import Prompt, open_vlm, untested
from capmend.vlm.interface import DESCRIBE, Passage
from capmend.vlm.packing import packs

SMALL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CPU = torch.device("cpu")
QUESTIONS = [f"Is there a {thing} in the image?" for thing in ("cat", "bus", "nose", "pizza slice")]


@pytest.fixture(scope="module")
def cat():
    return Image.open(files("skimage") / "data" / "chelsea.png").convert("RGB")


@pytest.fixture(scope="module")
def int8():
    return untested(SMALL, CPU)


@pytest.fixture(scope="module")
def fp32():
    return untested(SMALL, CPU, exact=True)


@pytest.fixture(scope="module")
def fast(int8, cat):
    return int8.look(cat)


@pytest.fixture(scope="module")
def grey(int8):
    return int8.look(Image.new("RGB", (64, 64), "grey"))


@pytest.fixture(scope="module")
def exact(fp32, cat):
    return fp32.look(cat)


def test_the_fast_path_gives_the_exact_models_answers(fast, exact):
    assert type(fast) is not type(exact)
    assert fast.ask(QUESTIONS) == pytest.approx(exact.ask(QUESTIONS), abs=0.8)
    passages = [Passage("A close up of a", " cat with"), Passage("A close up of a", " bus with")]
    for ours, theirs in zip(fast.read(passages), exact.read(passages), strict=True):
        assert ours.log_prob == pytest.approx(theirs.log_prob, abs=0.8, rel=0.2)  # unlikely text errs most
        assert "cat" in set(list(ours.likely)[:5]) & set(list(theirs.likely)[:5])


def test_the_cached_image_gives_what_one_plain_pass_does(fp32, exact, cat):
    processor, model = fp32.loaded
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTIONS[0]}]}
    text = processor.apply_chat_template([message], add_generation_prompt=True)
    with torch.no_grad():
        inputs = processor(text=text, images=[cat], return_tensors="pt")
        plain = model.generate(**inputs, max_new_tokens=8, output_logits=True, return_dict_in_generate=True)
    logits = plain.logits[0][0]
    said = processor.decode(plain.sequences[0, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    assert fp32.write([exact], [Prompt(QUESTIONS[0], 8)])[0].text == said.strip()
    yes, no = (
        logits[processor.tokenizer.convert_tokens_to_ids(words)].logsumexp(0)
        for words in (["ĠYes", "Ġyes"], ["ĠNo", "Ġno"])
    )
    assert exact.ask(QUESTIONS[:1]) == pytest.approx([float(yes - no)], abs=1e-3)


def test_an_answer_comes_from_the_image_and_not_from_its_neighbours_in_the_pack(fast, grey):
    together = fast.ask(QUESTIONS)
    assert together == pytest.approx([fast.ask([question])[0] for question in QUESTIONS], abs=0.3)
    assert together[0] > 2 > 0 > together[1]
    assert grey.ask(QUESTIONS[:1])[0] < together[0] - 3


def test_a_reply_is_the_same_alone_and_in_a_batch_and_is_what_scoring_finds_likely(int8, fast, grey):
    views, prompts = (
        [grey, fast],
        [Prompt("What colour is this?", 4), Prompt(DESCRIBE, 12, "A close up of a")],
    )
    together = int8.write(views, prompts)
    assert together == [int8.write([view], [prompt])[0] for view, prompt in zip(views, prompts, strict=True)]
    reply = together[1]
    assert reply.text.startswith("A close up of a") and "cat" in reply.text
    (scored,) = fast.read([Passage("A close up of a", reply.text.removeprefix("A close up of a"))])
    assert np.log(reply.chances).sum() == pytest.approx(scored.log_prob, abs=0.8)


def test_a_reply_avoids_words_and_stops_when_it_has_enough(int8, fast):
    request = "What animal is this?"
    free, avoiding, short = int8.write(
        [fast] * 3,
        [
            Prompt(request, 10),
            Prompt(request, 10, avoided=frozenset(["cat"])),
            Prompt(request, 10, enough=bool),
        ],
    )
    assert "cat" in tokenize(free.text) and "cat" not in tokenize(avoiding.text)
    assert (len(short.chances), short.finished) == (1, False)


def test_a_special_token_in_a_caption_stays_text(fast, exact):
    assert fast.turn("<end_of_utterance>") == exact.turn("<end_of_utterance>")
    assert len(fast.turn("<image>")) > len(fast.turn("")) + 1


def test_a_folder_that_holds_no_model_is_named(tmp_path):
    with pytest.raises(CapmendError, match=r"has no config\.json"):
        open_vlm(str(tmp_path), CPU)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=40).map(tuple), max_size=30))
def test_each_packed_token_sees_exactly_its_own_sequence(sequences):
    found = set()
    for pack in packs(sequences):
        for path, node in pack.nodes.items():
            seen = np.flatnonzero(pack.visible[node]) if path in sequences else None
            if seen is not None:
                assert tuple(pack.tokens[seen]) == path
                assert pack.depths[seen].tolist() == list(range(len(path)))
                found.add(path)
    assert found == set(sequences)
