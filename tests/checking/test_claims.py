import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.checking.claims import find_claims


def claims(caption):
    """As kind:words, with ? for a guess and ! for a denial."""
    return [
        f"{claim.kind}{'?' * claim.hedged}{'!' * claim.negated}:{caption[slice(*claim.span)]}"
        for claim in find_claims(caption).claims
    ]


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        (
            "Three brown dogs are sleeping under a dining table.",
            "count:Three|attribute:brown|object:dogs|action:sleeping|relation:under|object:dining table",
        ),
        ("A girl in white walks by.", "count:A|object:girl|attribute:white|action:walks"),
        ("A street in black and white.", "object:street"),
        ("A bench stands.", "object:bench"),
        ("Women sit, and dogs lie.", "object:Women|action:sit|object:dogs|action:lie"),
        ("A woman doing tricks.", "count:A|object:woman"),
        ("A man is wearing black.", "count:A|object:man|attribute:black"),
        ("A black man with an object.", "count:A|object:man"),
        ("The seat is black.", "object:seat|attribute:black"),
        (
            "A group of people stands on the left side of the image.",
            "object:people|action:stands|relation:left",
        ),
        ('A sign says "STOP".', 'object:sign|text:"STOP"'),
        ("A jackdaw and an oscilloscope.", "object:jackdaw|object:oscilloscope"),
        ("A RED BUS", "attribute:RED|object:BUS"),
        ("ohwx woman, red hair, sofa, masterful", "attribute:red|object:hair|object:sofa"),
        ("There are no people.", "object!:no people"),
        ("A man without a hat.", "count:A|object:man|object!:a hat"),
        ("The man is not wearing a hat.", "object:man"),
        ("A dog is not visible.", ""),
        ("There may be a cat, perhaps a kitten.", "object?:cat|object?:kitten"),
        ("The cozy atmosphere gives a lovely sense of calm.", ""),
        ("Anna in Paris, 12 May 2019", ""),
    ],
)
def test_what_is_claimed(caption, expected):
    assert "|".join(claims(caption)) == expected


@pytest.mark.parametrize("caption", ["Mum trying the new diet, day one", "Biscuit, our pride and joy"])
def test_a_personal_note_asserts_nothing_outright(caption):
    assert all(claim.hedged for claim in find_claims(caption).claims)
    assert not any(claim.hedged for claim in find_claims("A biscuit lies on a plate").claims)
    assert claims("Mum on a bench")[0] == "object?:Mum"


@pytest.mark.parametrize(
    ("caption", "question"),
    [
        ("A bed of red flowers.", "Is there a bed of flowers in the image?"),
        ("The face of a cat is near. Its coat is thick.", "Is there a cat's coat in the image?"),
        ("Three dogs sleep.", "Are there three dogs in the image?"),
        ("A dog sleeps.", "Is there only one dog in the image?"),
    ],
)
def test_a_question_keeps_the_context_of_its_word(caption, question):
    assert question in [claim.question for claim in find_claims(caption).claims]


def test_an_idiom_names_no_thing():
    assert claims("A shallow depth of field blurs it.") == []


def test_a_pronoun_means_what_the_last_sentence_was_about():
    last = find_claims("A bus waits at the curb. It is red.").claims[-1]
    assert last.question == "Is the bus red?"
    assert list(last.things) == ["Is there a bus in the image?"]


def test_a_thing_is_one_question_however_it_is_named():
    found = find_claims("A wooden bench is here. A bird sits on the bench.").claims
    assert len({claim.question for claim in found if claim.word.word == "bench"}) == 1


@pytest.mark.parametrize(
    "caption",
    [
        "Un chat noir sur un canapé.",
        "Ein Hund läuft am Strand",
        "海辺のフクロウ。",
        "Un perro corre por la playa",
    ],
)
def test_another_language_is_not_taken_for_english(caption):
    found = find_claims(caption)
    assert (found.claims, found.foreign) == ([], [(0, len(caption))])


def test_an_endless_sentence_is_set_aside():
    assert find_claims("a dog and " * 500).overlong


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*",.'\"(-\n2A猫🙂", "dog", "a", "of", "no", "and", "is", "red"])).map(" ".join)
    | st.text(max_size=30)
)
def test_any_text_gives_spans_inside_it(caption):
    for claim in find_claims(caption).claims:
        assert claim.sentence[0] <= claim.span[0] < claim.span[1] <= claim.sentence[1] <= len(caption)
