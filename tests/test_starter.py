"""The public interface, with the model that ships, on real photos."""

import json
import shutil
from importlib.resources import files

import pytest
from PIL import Image

import capmend
from capmend import CapmendError, Rules
from capmend.storage.model_folder import STARTER, TrainedModel
from capmend.text.diff import apply
from capmend.text.spans import sentences

CAT, COFFEE = (files("skimage") / "data" / name for name in ("chelsea.png", "coffee.png"))


@pytest.fixture(scope="module")
def model():
    return capmend.load()


def test_the_public_names():
    assert sorted(dir(capmend)) == sorted(capmend.__all__)
    assert all(getattr(capmend, name).__name__ == name for name in capmend.__all__)


def test_it_captions_real_photos_however_they_are_given(model):
    cat, coffee = model.caption([CAT, COFFEE])
    assert "cat" in cat.caption
    assert {"cup", "coffee", "plate"} & set(coffee.caption.split())
    assert cat.caption[0].isupper()
    assert cat.caption.endswith(".")
    for same in (str(CAT), CAT.read_bytes(), Image.open(CAT)):
        assert model.caption(same)[0] == cat
    assert model.caption(CAT, edit=False)[0].caption == cat.draft
    assert model.caption([]) == []


def test_its_quality_on_real_features_in_any_batch(flickr):
    from benchmarks.scores import evaluate
    from capmend.formats import ReadOptions, read_captions

    items = read_captions(flickr.data, ReadOptions(find_images=False)).select("dev").items()
    model, names = capmend.load(features=flickr.store), [item.file_name for item in items]
    captions = [own.caption for own in model.caption(names)]
    assert evaluate(captions, [item.captions for item in items]).corpus["CIDEr"] > 0.65
    assert [model.caption(name)[0].caption for name in names[:12]] == captions[:12]


def test_it_is_small_and_holds_no_sentence_or_file_name():
    assert sum(path.stat().st_size for path in STARTER.rglob("*") if path.is_file()) < 40e6
    memory = TrainedModel.load(STARTER).recaller.memory
    assert memory.captions is None
    assert memory.sources is None
    assert {path.suffix for path in STARTER.rglob("*.*")} == {".json", ".safetensors"}


def test_careful_editing_mends_one_word_and_leaves_a_sound_caption(model):
    sound = "  a close-up of a cat,  looking at the camera 🙂\r\n"
    wrong, right, empty = model.edit([CAT] * 3, ["A close up of a dog with green eyes.", sound, None])
    assert wrong.caption == "A close up of a cat with green eyes."
    assert [(edit.old, edit.new) for edit in wrong.edits] == [("dog", "cat")]
    assert (right.caption, right.edits) == (sound, ())
    assert right.fit > wrong.fit
    assert empty.caption == model.caption(CAT)[0].caption


def test_a_wholly_wrong_caption_is_flagged_with_a_suggestion(model):
    (row,) = model.edit(CAT, "Two men are playing football in a stadium.")
    assert row.flagged
    assert row.caption == row.original
    assert "cat" in row.suggestion


@pytest.mark.parametrize("mode", ["careful", "rewrite"])
def test_names_and_figures_survive_and_no_sentence_is_lost(model, mode):
    named = "ohwx, Anna's dog sits beside an iPhone 15 and 42 猫."
    long = (
        "A tabby cat with green eyes is looking straight at the camera from very close by. "
        "Its fur is brown and orange with many dark stripes running across the forehead. "
        "The pink nose and the long white whiskers are in sharp focus at the bottom. "
        "Behind it there is a blurry room that is lit by a warm and soft light."
    )
    first, second = model.edit([CAT, CAT], [named, long], mode=mode, passes=3)
    assert all(kept in first.caption for kept in ("ohwx,", "Anna", "iPhone 15", "42", "猫"))
    assert len({second.caption[slice(*span)] for span in sentences(second.caption)}) == 4
    assert all(apply(row.original, row.edits) == row.caption for row in (first, second))


@pytest.mark.parametrize("quick", [False, True])
def test_true_details_are_left_alone(model, shared, quick):
    case = shared.parent / "cases" / "true-detail-rewritten"
    rows = [json.loads(line) for line in (case / "captions.jsonl").read_text().splitlines()]
    captions = [row["caption"] for row in rows]
    edited = (capmend.load(quick=True) if quick else model).edit(
        [case / row["file_name"] for row in rows], captions
    )
    assert [row.caption for row in edited] == captions


def test_house_rules_hold_in_every_mode(model):
    rules = Rules(banned=["cat"], required="Mittens", prefix="Photo: ", max_chars=45)
    (written,) = model.caption(CAT, rules=rules, n_best=3)
    assert written.alternatives[0].caption == written.caption
    (roomy,) = model.caption(CAT, rules=Rules(required="Mittens", prefix="Photo: "), n_best=3)
    assert len({own.caption for own in roomy.alternatives}) == 3
    assert all(own.caption.startswith("Photo: Mittens") for own in roomy.alternatives)
    captions = [
        "A cat looks at the camera.",
        "A pet. It has green eyes and a pink nose and long whiskers.",
        "",
    ]
    rows = [
        row
        for mode in ("careful", "rewrite")
        for row in model.edit([CAT] * 3, captions, mode=mode, rules=rules)
    ]
    flagged = [row for row in rows if row.flagged]
    assert all(row.caption == row.original and "Mittens" in row.suggestion for row in flagged)
    for text in (own.caption for own in (*written.alternatives, *rows) if own not in flagged):
        assert text.startswith("Photo: ")
        assert "Mittens" in text
        assert "cat" not in text.lower().replace(".", " ").split()
        assert len(text) <= 45
    kept = "Photo: Mittens looks at the camera."
    assert model.edit(CAT, kept, rules=rules)[0].caption == kept


def test_its_editor_does_not_go_over_its_own_drafts(model):
    assert not TrainedModel.load(STARTER).manifest.redraft
    assert model.caption([CAT, COFFEE]) == model.caption([CAT, COFFEE], edit=False)


def test_an_explanation_has_a_row_for_each_word(model):
    (result,) = model.caption(CAT, explain=True)
    captioner, editor = result.explanation.captioner, result.explanation.editor
    assert "cat" in captioner.recalled_words
    assert editor.draft_words == captioner.words
    for table, rows, columns in (
        (captioner.attention, captioner.words, range(9)),
        (captioner.recalled_weights, captioner.words, captioner.recalled_words),
        (editor.alignment, editor.words, editor.draft_words),
    ):
        assert [len(row) for row in table] == [len(columns)] * len(rows)
        assert all(sum(row) == pytest.approx(1, abs=1e-4) for row in table)


def test_an_ensemble_of_a_model_with_itself_is_that_model(model):
    assert capmend.load(["starter", STARTER]).caption([CAT, COFFEE]) == model.caption([CAT, COFFEE])


def test_bad_input_names_its_cause(model, tmp_path):
    for call, message in (
        (lambda: model.caption([CAT, tmp_path / "gone.jpg"]), "gone.jpg: No such file"),
        (lambda: model.edit([CAT], ["a", "b"]), "1 images but 2 captions"),
        (lambda: model.edit(CAT, "a " * 20_000), "over the limit"),
        (lambda: model.edit(CAT, "a", mode="bold"), "'careful' or 'rewrite'"),
        (lambda: model.edit(CAT, "a", confidence=95), "from 0 to 1"),
        (lambda: model.caption(CAT, rules=Rules(banned="cat", required="cat")), "banned"),
        (lambda: capmend.load(tmp_path / "nothing"), "no such folder"),
        (lambda: capmend.load(device="tpu"), "no device 'tpu'"),
        (lambda: capmend.load(encoder="facebook/dinov2-small"), "trained on features of google/siglip"),
    ):
        with pytest.raises(CapmendError, match=message):
            call()


def test_a_damaged_foreign_or_newer_model_is_refused(tmp_path):
    folder = shutil.copytree(STARTER, tmp_path / "model")
    (folder / "captioner.safetensors").write_bytes(b"junk")
    with pytest.raises(CapmendError, match=r"captioner\.safetensors is missing or damaged"):
        capmend.load(folder)
    words = json.loads((folder / "vocabulary.json").read_text())["words"]
    (folder / "vocabulary.json").write_text(json.dumps({"words": words[::-1]}))
    with pytest.raises(CapmendError, match="not the vocabulary"):
        capmend.load(folder)
    (folder / "model.json").write_text('{"version": 99}')
    with pytest.raises(CapmendError, match="newer capmend"):
        capmend.load(folder)
