import pytest

from capmend.text.english import is_english
from capmend.text.tags import cut_tag, visible_tags

BOORU = (
    r"score_9, masterpiece, ohwx, 1girl, blue_sky, (red hair:1.2), miku_\(cosplay\), BREAK [paper_lantern]"
)


def test_only_visible_tags_are_given_and_in_plain_words():
    assert [(BOORU[slice(*span)], words) for span, words in visible_tags(BOORU)] == [
        ("1girl", "one girl"),
        ("blue_sky", "blue sky"),
        ("(red hair:1.2)", "red hair"),
        ("[paper_lantern]", "paper lantern"),
    ]


@pytest.mark.parametrize(
    "caption",
    ["Espresso, Lisbon", "A big, red, shiny bus is parked.", "A cup, a spoon, and a saucer", "", "dog",
     "A chart of the user_id column", "Dogs, cats, birds. Many run."],
)  # fmt: skip
def test_prose_is_no_list(caption):
    assert visible_tags(caption) is None


@pytest.mark.parametrize(
    ("caption", "right"),
    [
        ("dog, hat, rug", "hat, rug"),
        ("hat,dog,rug", "hat,rug"),
        ("hat, rug, (dog:1.2)", "hat, rug"),
        ("hat, rug, dog.", "hat, rug."),
        ("hat, ((dog)), BREAK rug", "hat, BREAK rug"),
        ("hat, BREAK dog, rug", "hat, BREAK rug"),
        ("hat, (dog, rug:1.2)", "hat, (rug:1.2)"),
        ("hat, (rug, dog:1.2)", "hat, (rug:1.2)"),
        ("hat, rug,\ndog, cup", "hat, rug,\ncup"),
        ("blue_sky dog long_hair", "blue_sky long_hair"),
    ],
)
def test_a_tag_is_cut_with_one_separator(caption, right):
    fix = cut_tag(caption, next(span[0] for span, words in visible_tags(caption) if words == "dog"))
    assert caption[: fix.span[0]] + fix.new + caption[fix.span[1] :] == right


@pytest.mark.parametrize(
    "text",
    ["Espresso, Lisbon", "tonkotsu ramen", "Milo", "Dogs running", "blue_sky, 1girl, ohwx, long_hair",
     "Sunset over Rio de Janeiro", 'A sign reads "出口はこちらです、足元にご注意ください"'],
)  # fmt: skip
def test_short_english_is_english(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    ["Un chien court.", "Ein Hund läuft im Park.", "un gato", "一只狗", "Собака", "Pies biegnie po trawie"],
)
def test_other_languages_are_not(text):
    assert not is_english(text)
