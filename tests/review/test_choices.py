"""Findings, the choices made at them, and the threshold that those lead to."""

import math
import random
from collections import Counter
from dataclasses import replace
from typing import get_args

import pytest

from capmend.checking.judge import THRESHOLD
from capmend.checking.rules import KINDS, find_faults
from capmend.results import Claim, Edit, Fix
from capmend.review.assessment import Assessment
from capmend.review.calibration import FEWEST_LABELS, Label, fit_threshold
from capmend.review.choices import Choice, compose, pieces, settle
from capmend.review.findings import find
from capmend.review.listing import ClaimKind, Fault
from capmend.text.diff import apply
from tests.review.fake import LONG, photo, plain_file


def claim(text, words, doubt=0.9):
    start = text.index(words)
    return Claim(span=(start, start + len(words)), text=words, kind="object", doubt=doubt, doubted=True)


def test_nested_claims_and_edits_with_none_give_findings_that_never_overlap():
    text = "A cat on a red bench, and and a dog."
    claims = (claim(text, "cat on a red bench", 0.95), claim(text, "red"), claim(text, "bench"))
    edits = (
        Edit(span=(11, 14), old="red", new="blue", confidence=0.9),
        Edit(span=(25, 29), old=" and", new="", confidence=0.8),
    )
    findings = find(text, Assessment(proposed=apply(text, edits), edits=edits, claims=claims), None)
    assert [(one.old, one.new, [claim.text for claim in one.claims]) for one in findings] == [
        ("red", "blue", ["cat on a red bench", "red"]),
        ("bench", None, ["cat on a red bench", "bench"]),
        (" and", "", []),
    ]


def test_whatever_is_chosen_the_pieces_shown_are_the_original_and_the_caption_saved(model):
    rng, text = random.Random(0), f"{LONG} A ghost, a unicorn and a ghost wait by a green 🌊 door."
    findings = find(text, Assessment.of(model.edit([photo("red")], [text])[0]), None)
    for _ in range(60):
        actions = rng.choices(["take", "keep", "delete", "retype", "leave"], k=len(findings))
        asked = [
            Choice(span=one.span, action=a, text="odd") for one, a in zip(findings, actions, strict=True)
        ]
        edits, refused = compose(text, findings, settle(findings, asked))
        actions = ["leave" if index in refused else action for index, action in enumerate(actions)]
        shown, caption = pieces(text, edits, findings), apply(text, edits)
        assert "".join(piece.text for piece in shown if piece.kind != "added") == text
        assert "".join(piece.text for piece in shown if piece.kind != "removed") == caption
        for word in ("ghost", "unicorn"):
            staying = [one.old == word and a not in ("delete", "retype") for one, a in zip(findings, actions)]  # noqa: B905
            assert caption.count(word) <= sum(staying), (actions, caption)
            kept = [one.old == word and a == "keep" for one, a in zip(findings, actions, strict=True)]
            assert caption.count(word) >= sum(kept), (actions, caption)
        assert caption.count("odd") == actions.count("retype")
        assert "  " not in caption


@pytest.mark.parametrize(
    ("text", "typed", "expected"),
    [
        ("A unicorn runs.", " elephant ", "An elephant runs."),
        ("I see an old unicorn.", "horse", "I see an old horse."),
        ("The sofa unicorn.", "elephant", "The sofa elephant."),
    ],
)
def test_an_article_agrees_with_a_retyped_phrase(text, typed, expected):
    findings = find(text, Assessment(proposed=text, claims=(claim(text, "unicorn"),)), None)
    choice = Choice(span=findings[0].span, action="retype", text=typed)
    assert apply(text, compose(text, findings, [choice])[0]) == expected


@pytest.mark.parametrize("typed", ["jam", ", jam"])
@pytest.mark.parametrize("old", [", a watermelon", "a watermelon, ", " a watermelon,"])
def test_a_retyped_phrase_keeps_the_commas_around_it(old, typed):
    text = "eggs, a watermelon, butter"
    edit = Edit(span=claim(text, old).span, old=old, new="", confidence=0.9)
    findings = find(text, Assessment(proposed=apply(text, [edit]), edits=(edit,)), None)
    typed = typed if old[0] == "," else "jam"
    edits, _ = compose(text, findings, [Choice(span=edit.span, action="retype", text=typed)])
    assert apply(text, edits) == "eggs, jam, butter"


def test_a_deletion_with_no_clean_cut_is_refused():
    text, words = "A boy in a creek throwing a rock.", "boy"
    findings = find(text, Assessment(proposed=text, claims=(claim(text, words),)), None)
    assert compose(text, findings, [Choice(span=findings[0].span, action="delete")]) == ([], [0])


def test_each_claim_has_its_own_offer_and_a_wide_one_spares_what_was_typed():
    text = "A field. A lion sits by a pond."
    lion = replace(claim(text, "lion"), fix=Fix(span=(9, 15), new="An otter"))
    pond = replace(claim(text, "pond"), fix=Fix(span=(8, len(text)), new=""))
    findings = find(text, Assessment(proposed=text, claims=(lion, pond)), None)

    def outcome(*actions):
        asked = [
            Choice(span=one.span, action=a, text="duck") for one, a in zip(findings, actions, strict=False)
        ]
        edits, refused = compose(text, findings, settle(findings, asked))
        return apply(text, edits), refused

    assert outcome() == (text, [])
    assert outcome("take") == ("A field. An otter sits by a pond.", [])
    assert outcome("take", "take") == ("A field.", [])
    assert outcome("retype", "take") == ("A field. A duck sits by a pond.", [1])


def test_faults_are_fixed_side_by_side_whatever_the_threshold():
    text = "<think>Hm</think>Sure! Here is a caption: A red door.<|im_end|>"
    findings = find(text, Assessment(proposed=text, claims=find_faults(text)), 0.999)
    edits, _ = compose(text, findings, [Choice(span=one.span, action="take") for one in findings])
    assert apply(text, edits) == "A red door."


def test_the_page_can_filter_by_every_kind(client):
    assert set(get_args(Fault)) == KINDS
    assert all(f'<option value="{kind}">' in client.get("/").text for kind in get_args(ClaimKind))


def test_deleting_a_finding_deletes_each_of_its_claims_grammatically():
    text = "A desk holds a cup, a newspaper and a laptop."
    old = "a newspaper and a laptop"
    edit = Edit(span=claim(text, old).span, old=old, new="a book", confidence=0.9)
    claims = (claim(text, "newspaper"), claim(text, "laptop"))
    findings = find(text, Assessment(proposed=apply(text, [edit]), edits=(edit,), claims=claims), None)
    edits, _ = compose(text, findings, [Choice(span=edit.span, action="delete")])
    assert apply(text, edits) == "A desk holds a cup."


@pytest.mark.parametrize("shift", [-1.5, 0, 1])
def test_the_threshold_recovers_a_known_miscalibration_from_doubted_phrases_alone(shift):
    rng, labels = random.Random(1), Counter()
    for _ in range(4000):
        doubt = round(rng.uniform(THRESHOLD, 0.97), 2)
        odds = doubt / (1 - doubt) * math.exp(shift)
        labels[Label(doubt, rng.random() < odds / (1 + odds))] += 1
    odds = THRESHOLD / (1 - THRESHOLD) * math.exp(-shift)
    assert fit_threshold(labels) == pytest.approx(odds / (1 + odds), abs=0.04)


def test_decisions_move_the_threshold_both_ways_across_a_restart_and_back_with_undo(start, tmp_path):
    many = "A ghost. " * FEWEST_LABELS
    captions = plain_file(tmp_path, [("red", many), ("red", "A ghost and a swan.")])

    def doubted():
        return [finding["old"] for finding in client.row("1.png")["findings"]]

    client = start(captions)
    client.decide("0.png", "accepted")  # which says nothing of phrases that were only left
    assert (doubted(), client.get("/api/summary").json()["track_record"]["judged"]) == (["ghost"], 0)
    kept = [{"span": finding["span"], "action": "keep"} for finding in client.row("0.png")["findings"]]
    client.decide("0.png", "accepted", choices=kept)
    client = start(captions)
    assert doubted() == []
    client.post("/api/decisions/undo")
    assert doubted() == ["ghost"]
    client.decide("0.png", "retyped", caption="A wall.")
    assert doubted() == ["ghost", "swan"]
    assert client.get("/api/summary").json()["track_record"]["right"] == FEWEST_LABELS


def test_an_edit_goes_when_the_threshold_clears_its_claim():
    text = "A red door."
    edit = Edit(span=(2, 5), old="red", new="blue", confidence=0.9)
    assessment = Assessment(proposed="A blue door.", edits=(edit,), claims=(claim(text, "red", 0.9),))
    assert [len(find(text, assessment, threshold)) for threshold in (None, 0.9, 0.91)] == [1, 1, 0]
