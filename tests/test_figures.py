"""`capmend explain`, and the figure that it draws."""

from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from typer.testing import CliRunner

from capmend.cli import build_app
from capmend.results import Caption, Edited, Explanation, Recalled, Trace
from capmend.review.figure import attention_tiles, draw_explanation, word_matrix

PHOTO = Image.new("RGB", (60, 40), "white")
AWKWARD = r"$\oops$ <b>&"
CAPTIONER = Trace(
    words=("a", "dog"),
    attention=[[1, 0, 0, 0], [0, 1, 0, 0]],
    recalled_words=("grass", "dog"),
    recalled_weights=[[0.5, 0.5], [0.1, 0.9]],
    switch=[0.02, 0.81],
)
EDITOR = Trace(
    words=("a", "猫"), draft_words=("a", AWKWARD), alignment=[[0.9, 0.1], [0.3, 0.7]], copy_gate=[0.64, 0.13]
)
RECALLED = (
    Recalled(similarity=0.9, words=("dog", "grass")),
    Recalled(similarity=0.8, words=(), captions=("Rex\x00 runs.",)),
)
EXPLANATION = Explanation(recalled=RECALLED, captioner=CAPTIONER, editor=EDITOR, grid=(2, 2))


def texts(path):
    return {node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def test_the_figure_holds_both_papers_panels_and_text_stays_text(tmp_path):
    draw_explanation(tmp_path / "why.svg", PHOTO, EXPLANATION, draft=f"a {AWKWARD}", caption="a 猫")
    summary = {"0.90  dog · grass", r"0.80  Rex\x00 runs.", f"Draft: a {AWKWARD}"}
    expected = summary | {"switch", "0.81", "copy gate", "0.13", AWKWARD, "猫"}
    assert expected <= texts(tmp_path / "why.svg")


@pytest.mark.parametrize(("name", "start"), [("why.PNG", b"\x89PNG"), ("why.pdf", b"%PDF")])
def test_parts_may_be_missing_and_the_same_input_gives_the_same_file(tmp_path, name, start):
    sparse = Explanation(recalled=(), captioner=Trace(words=()), editor=replace(EDITOR, copy_gate=None))
    for folder in "ab":
        draw_explanation(tmp_path / folder / name, PHOTO, sparse, draft="", caption="")
    first = (tmp_path / "a" / name).read_bytes()
    assert first.startswith(start) and first == (tmp_path / "b" / name).read_bytes()


def test_attention_lights_its_own_region_and_the_copied_word_is_outlined():
    left, right = Figure().subfigures(1, 2)
    attention_tiles(PHOTO, ["dog"], np.array([[[0, 1], [0, 0]]]), (1, 1), left)
    word_matrix("ab", "xyz", np.array([[0.1, 0.2, 0.7], [0.8, 0.1, 0.1]]), "", None, right)
    (tile,), (_, matrix, _) = left.axes, right.axes
    corners = np.asarray(tile.images[0].get_array())[[0, 0, -1, -1], [0, -1, 0, -1], 0]
    assert list(corners > 0.9) == [False, True, False, False]
    assert [tuple(box.get_center()) for box in matrix.patches] == [(0, 2), (1, 0)]


@pytest.fixture
def explain(tmp_path, monkeypatch):
    def edit(images, captions, *, mode, explain):
        return [Edited(original=captions[0], caption=mode, edits=(), fit=0.5, explanation=brief)]

    brief = Explanation(recalled=RECALLED, captioner=None, editor=None)
    own = [Caption(caption="a cat", draft="a dog", explanation=brief)]
    model = SimpleNamespace(caption=lambda images, explain: own, edit=edit)
    monkeypatch.setattr("capmend.pipeline.load", lambda *_, **__: model)
    monkeypatch.chdir(tmp_path)
    PHOTO.save("photo.png")
    return lambda *arguments: CliRunner().invoke(build_app(["explain"]), ["explain", *arguments])


def test_explain_captions_a_photo_or_rewrites_a_draft(explain):
    assert explain("photo.png", "-o", "why.svg").stdout == "a cat\n"
    assert {"Draft: a dog", "Caption: a cat"} <= texts("why.svg")
    assert explain("photo.png", "--draft", "Mine", "-o", "why.svg").stdout == "rewrite\n"
    assert {"Draft: Mine", "Caption: rewrite"} <= texts("why.svg")


def test_explain_names_what_is_wrong(explain):
    for arguments, cause in [
        (("photo.png", "-o", "why.docx"), "must end in"),
        (("photo.png", "-o", "photo.png"), "the photo itself"),
        (("absent.png", "-o", "why.png"), "no such file"),
        ((__file__, "-o", "why.png"), "not an image"),
        (("photo.png", "--draft", "word " * 81, "-o", "why.png"), "up to 80"),
    ]:
        assert cause in str(explain(*arguments).exception)
