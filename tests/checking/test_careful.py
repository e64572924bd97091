import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.checking.cloze.checker import ClozeChecker
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.text.diff import apply
from tests.checking.conftest import edited

LEAST = 0.7  # with no text side to tell which word is right, no fix reaches the default confidence


@pytest.fixture(scope="module")
def image(world):
    return world.image("orange owl beach")


@pytest.fixture
def mend(editor, image):
    def mended(caption, confidence=LEAST, **options):
        (result,) = edited(editor, [image], [caption], confidence=confidence, **options)
        assert apply(caption, result.edits) == result.caption
        return result

    return mended


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("A blue owl sits on a beach.", "An orange owl sits on a beach."),
        ("an orange  cat sits on a beach !", "an orange  owl sits on a beach !"),
        ("AN ORANGE OWL SITS ON A ROOF", "AN ORANGE OWL SITS ON A BEACH"),
        ("An owl with a orange hat is on the roof 🦉", "An owl with a orange hat is on the beach 🦉"),
        ("An owl on a beach with a beach.", "An owl on a beach."),
        ("An orange owl sits on a beach on a beach on a beach", "An orange owl sits on a beach"),
        ("An orange owl sits on a beach with a.", "An orange owl sits on a beach."),
        ("An owl on a beach. An owl on a beach.", "An owl on a beach."),
        (
            "ohwx.\n  An orange owl sits on a beach on a beach.  The orange owl is resting. ",
            "ohwx.\n  An orange owl sits on a beach.  The orange owl is resting. ",
        ),
    ],
)
def test_faults_are_mended_and_the_rest_stays_as_typed(mend, caption, expected):
    assert mend(caption).caption == expected


@pytest.mark.parametrize(
    "caption",
    [
        "An orange owl sits on a beach.",
        " an  orange owl sits on a\nbeach .\r\n",
        "An orange owl sits on a Roof.",
        'An orange owl sits on a "roof".',
        "Anna's iPhone 15, 42",
        "An owl on a beach with a 🎩",
        "海辺のフクロウ。",
        "",
    ],
)
def test_sound_and_protected_text_comes_back_byte_for_byte(mend, caption):
    result = mend(caption)
    assert (result.caption, result.edits, result.flagged) == (caption, (), False)


def test_synonyms_are_never_swapped(editor, world):
    captions = ["A red hound sits on a roof.", "A red dog sits on a roof."]
    results = edited(editor, [world.image("red dog roof")] * 2, captions, confidence=0.3)
    assert [result.caption for result in results] == captions


def test_an_edit_covers_its_article_and_says_how_sure_it_is(mend, editor):
    (edit,) = mend("A blue owl sits on a beach.").edits
    assert (edit.span, edit.old, edit.new) == ((0, 6), "A blue", "An orange")
    assert LEAST <= edit.confidence <= 1


def test_confidence_one_changes_nothing(mend):
    assert mend("A blue owl sits on a. A blue owl sits on a.", confidence=1).edits == ()


def test_a_detail_in_a_later_sentence_is_not_swapped_for_the_subject(mend):
    assert mend("An orange owl sits on a beach. A cat is resting.").edits == ()


@pytest.mark.parametrize("caption", ["A green horse sits on a roof.", "An orange owl sits on a", "..."])
def test_a_wholly_wrong_or_broken_caption_is_flagged_and_left(mend, caption):
    result = mend(caption)
    assert result.flagged
    assert (result.caption, result.edits) == (result.original, ())


def test_fit_falls_with_each_wrong_word(editor, image, world):
    captions = [
        "An orange owl sits on a beach.",
        "An orange owl sits on a roof.",
        "A red cat sits on a roof.",
    ]
    seeing = replace(editor, embed=lambda texts: world.embed(texts) / 5)  # real cosines are that small
    fits = [seeing.fit(image, caption) for caption in captions]
    assert 1 >= fits[0] > fits[1] > fits[2] >= 0


def test_rules(mend, editor, world):
    assert "beach" not in mend("An orange owl sits on a roof.", rules=Rules(banned=("Beach",))).caption
    assert mend("An orange cat sits on a beach.", rules=Rules(required=("cat",))).edits == ()
    assert mend("A red owl sits on a beach.", rules=Rules(max_chars=26)).caption == "An orange owl sits."
    (result,) = edited(
        editor, [world.image("red dog roof")], ["A hound on a roof."], rules=Rules(banned=("hound",))
    )
    assert result.caption == "A dog on a roof."


def test_results_do_not_depend_on_the_batch(editor, world):
    images = world.dev.features(range(6))
    captions = [own[0] for own in world.dev.captions[1:7]]
    alone = [edited(editor, [image], [caption])[0] for image, caption in zip(images, captions, strict=True)]
    assert edited(editor, images, captions) == alone


PIECES = [
    "a",
    "An",
    "the",
    "on",
    "with",
    "blue",
    "cat",
    "owl",
    "roof",
    "sits",
    ",",
    ".",
    "\n",
    "'s",
    "(",
    '"',
]
KEPT = ["Anna", "iPhone", "42", "🦉", "猫"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES + KEPT), max_size=16), st.sampled_from([0.0, 0.5]))
def test_any_text_gives_edits_that_apply_and_keep_protected_words(editor, image, pieces, confidence):
    caption = " ".join(pieces)
    (result,) = edited(editor, [image], [caption], confidence=confidence)
    assert apply(caption, result.edits) == result.caption
    assert all(word in result.caption for word in KEPT if word in pieces)
    assert 0 <= result.fit <= 1


@pytest.mark.parametrize("compact", [False, True])
def test_saving_and_loading(editor, world, image, tmp_path, compact):
    editor.save(tmp_path, compact)
    loaded = ClozeChecker.load(tmp_path, world.vocabulary.grown(["lynx"]))
    caption = ["A blue owl sits on a beach."]
    (before,), (after,) = edited(editor, [image], caption), edited(loaded, [image], caption)
    assert after.caption == before.caption
    assert after.fit == pytest.approx(before.fit, abs=0.02 * compact)


def test_a_newer_or_missing_editor_is_refused(editor, world, tmp_path):
    with pytest.raises(CapmendError, match="holds no careful editor"):
        ClozeChecker.load(tmp_path, world.vocabulary)
    editor.save(tmp_path)
    header = tmp_path / "careful.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"version": 99}))
    with pytest.raises(CapmendError, match="newer capmend"):
        ClozeChecker.load(tmp_path, world.vocabulary)
