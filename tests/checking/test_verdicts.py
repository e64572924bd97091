"""Each rule between the evidence and an applied fix, with the odds set by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from capmend.checking.alternatives import gathered
from capmend.checking.checker import Checker
from capmend.checking.claims import find_claims
from capmend.checking.draft import Draft
from capmend.checking.enforcing import enforce
from capmend.checking.examination import Examination
from capmend.checking.findings import Finding, Rival
from capmend.checking.fixes import CONFIDENCE, OFFER, offer_fixes
from capmend.checking.gate import Gate
from capmend.checking.judge import default_judge
from capmend.checking.rivals import compare
from capmend.results import Rules
from capmend.vision.features import Features
from capmend.vlm.interface import Reply
from tests.checking.scripted import Critic, Scripted

IMAGE = Features("key", np.zeros(1), np.zeros((1, 1)), lambda _: Image.new("RGB", (8, 8)))


def found(caption):
    return {claim.word.text: Finding(claim) for claim in find_claims(caption).claims}


def doubts(caption, vlm, judge=None):
    checker = Checker(None, vlm, judge or default_judge())
    findings = checker.examine(checker.witness(IMAGE), caption).findings
    return {finding.claim.word.text: finding for finding in findings}


def confidence(caption, old, new, odds, others=0):
    """Of the swap of `old` for `new`, in a caption that has so many other claims."""
    finding = found(caption)[old]
    finding.odds, finding.doubt = odds, 1.0
    finding.rivals = [Rival(new, Gate(caption).swap(finding.claim.word_span, new))]
    finding.rivals[0].odds = odds
    offer_fixes(SimpleNamespace(reads=False), caption, [finding, *[found("A red bus.")["red"]] * others])
    return finding.confidence


def test_a_colour_and_its_commoner_name_count_as_one():
    words = gathered(found("A maroon bus.")["maroon"].claim, {"red": -1.0, "maroon": -1.0, "blue": -3.0})
    assert words == pytest.approx({"maroon": np.log(2) - 1, "blue": -3.0})


def test_an_absent_thing_takes_the_blame_for_its_colour():
    def weigh(findings):
        for finding in findings:
            finding.odds = 9.0

    findings = doubts("There is a red car.", Scripted(), SimpleNamespace(weigh=weigh))
    assert {word: each.doubt for word, each in findings.items()} == pytest.approx({"red": 0.09, "car": 0.9})


def test_an_objection_is_doubted_even_if_the_question_gets_no_answer():
    critic = Critic("green", "red")
    critic.ask = lambda questions: [None] * len(questions)
    findings = doubts("A green bus waits.", critic)
    assert findings["green"].doubt > 0.5 > findings["bus"].doubt


def test_a_caption_that_cannot_keep_every_rule_is_left_as_it_was():
    checker, rules = Checker(None, Scripted(), default_judge()), Rules(banned="green", max_chars=3)
    draft = Draft("A green bus waits.")
    assert enforce(checker, checker.witness(IMAGE), draft, rules)
    assert draft.edits == []
    assert enforce(checker, checker.witness(IMAGE), draft, rules, fresh=True)
    assert draft.text == "A bus waits."


def test_many_slight_doubts_rank_a_caption_no_higher_than_a_few():
    def doubt(count):
        caption = " ".join(f'A sign says "{number}".' for number in range(100, 100 + count))
        findings = [
            Finding(claim, doubt=0.1) for claim in find_claims(caption).claims if claim.kind == "text"
        ]
        assert len(findings) == count
        return Examination(caption, findings, [], [], skipped=False).doubt

    assert doubt(1) < doubt(10) == pytest.approx(doubt(90))


def test_the_same_fix_needs_more_evidence_among_many_claims():
    short, long = (confidence("A green bus waits.", "green", "red", 8.0, others) for others in (5, 200))
    assert long < CONFIDENCE < short


def test_however_sure_a_change_of_gender_is_it_is_only_offered():
    assert confidence("A dog waves.", "dog", "cat", 99.0) > CONFIDENCE
    assert confidence("A man waves.", "man", "woman", 99.0) == OFFER


def test_an_action_is_asked_about_as_going_on():
    assert found("A dog runs.")["runs"].claim.question == "Is the dog running?"


def test_a_synonym_is_no_rival():
    cloze = SimpleNamespace(are_synonyms=lambda *words: set(words) == {"dog", "hound"})
    finding = found("A dog sleeps.")["dog"]
    finding.suggest({"hound": -0.1, "cat": -3.0})
    compare(SimpleNamespace(cloze=cloze, reads=False, reading=lambda *_: None), [finding], "A dog sleeps.")
    assert [rival.word for rival in finding.rivals] == ["cat"]


@pytest.mark.parametrize(("chance", "rivals"), [(0.9, ["STOP"]), (0.1, [])])
def test_text_that_the_model_only_guesses_is_no_rival(chance, rivals):
    vlm = Scripted("yield", "stop")
    vlm.write = lambda _, prompts: [Reply(f'{prompts[0].beginning}STOP"', False, (0.9, chance, 0.9))]
    assert [rival.word for rival in doubts('A sign says "YIELD".', vlm)["YIELD"].rivals] == rivals
