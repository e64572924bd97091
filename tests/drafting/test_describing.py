"""`caption` with a toy captioner, and a scripted vision-language model that knows what its image lacks."""

import math
import re
from dataclasses import replace

import pytest
from PIL import Image

from capmend.checking.checker import Checker
from capmend.checking.judge import Judge
from capmend.drafting.generator import Request
from capmend.drafting.prompting import Brief
from capmend.errors import CapmendError
from capmend.pipeline import captioning
from capmend.pipeline.describing import UNREAD
from capmend.pipeline.lettering import HAS_TEXT, READ_TEXT
from capmend.results import Rules
from capmend.text.rules import UNMET
from capmend.vision.blank import blank_colour
from capmend.vlm import Reply
from capmend.vlm.interface import Reading
from tests.teaching.conftest import image

BUSY = Image.linear_gradient("L").convert("RGB")
DOG, SIGN = ("new", "dog", "beach"), ("new", "sign", "wall")


class Writer:
    """Gives its replies in turn, and then the last again."""

    size, parallel, batch, multilingual = 8, 1, 4, False

    def __init__(self, *replies, absent="", text=""):
        self.replies, self.absent, self.text, self.prompts = replies, set(absent.split()), text, []

    def look(self, picture):
        return self

    def ask(self, questions):
        absent = self.absent | (set() if self.text else {"written"})
        assert "written" in HAS_TEXT
        return [-6.0 if absent & set(re.findall(r"\w+", question)) else 6.0 for question in questions]

    def read(self, passages):
        return [Reading(0.0, {}) for _ in passages]

    def write(self, views, prompts):
        return [self._reply(prompt) for prompt in prompts]

    def _reply(self, prompt):
        if prompt is READ_TEXT:
            return Reply(f'It says "{self.text}"', True)
        self.prompts.append(prompt)
        return Reply(self.replies[min(len(self.prompts), len(self.replies)) - 1], True)


class Trusting(Judge):
    def odds(self, evidence):
        return 0.0 if "rival" in evidence else math.exp(-evidence.get("yes", 0.0))


@pytest.fixture
def write(school):
    def caption(vlm, scene=SIGN, *, model=school.untaught, picture=BUSY, rules=None, edit=True, **brief):
        parts = replace(model)
        quick = Checker(None, None, Trusting(None, None, None))
        vars(parts).update(vlm=vlm, quick_checker=quick)
        seen = replace(image(*scene), picture=lambda _: picture)
        return captioning.caption(parts, [seen], Request(rules), Brief(**brief), edit=edit)[0]

    return caption


@pytest.mark.parametrize(
    "reply",
    [
        "I'm sorry, but I can’t help with identifying people.",
        "I am unable to describe this image.",
        "As a language model, I cannot see images.",
    ],
)
def test_a_refusal_is_never_a_caption(write, reply):
    with pytest.raises(CapmendError, match="refused"):
        write(Writer(reply))


@pytest.mark.parametrize(
    "reply", ["Sorry, we're closed", 'A mug that says "I can\'t help it".', "I can't breathe"]
)
def test_writing_in_the_image_is_no_refusal(write, reply):
    assert write(Writer(reply), prompt="Read the text.", edit=False).caption == reply


def test_only_an_unfamiliar_image_is_handed_over(write):
    vlm = Writer("The image shows a bar chart of rainfall.")
    known = write(vlm, DOG)
    assert (known.caption, known.drafter, known.unsure) == ("A dog at the beach.", "captioner", False)
    assert known.fit > 0.5
    assert not vlm.prompts
    other = write(vlm)
    assert (other.caption, other.drafter, other.unsure) == ("A bar chart of rainfall.", "vlm", False)


def test_quick_only_marks_it(write):
    row = write(None)
    assert (row.drafter, row.unsure) == ("captioner", True)


@pytest.mark.parametrize("vlm", [None, Writer("A person in a white pattern.")])
def test_a_blank_picture_is_called_blank(write, vlm):
    row = write(vlm, picture=Image.new("RGB", (9, 9), "white"), rules=Rules(prefix="Alt:"))
    assert (row.caption, row.drafter, row.unsure) == ("Alt: a blank white image.", "blank", False)


def test_one_mark_keeps_a_picture_from_being_blank():
    picture = Image.new("RGB", (99, 99), "navy")
    assert blank_colour(picture) == "blue"
    picture.putpixel((5, 5), (255, 255, 255))
    assert blank_colour(picture) is None


def test_a_draft_is_checked_and_mended(write):
    draft = "A small brown dog runs along a sandy beach with a kite."
    row = write(Writer(draft, absent="kite"), style="alt")
    assert (row.draft, row.caption) == (draft, "A small brown dog runs along a sandy beach.")
    assert write(Writer(draft, absent="kite"), style="alt", edit=False).caption == draft


def test_alt_text_reads_out_text(write):
    row = write(Writer("A red sign on a wall.", text="STOP"))
    assert row.caption == 'A red sign on a wall, with the text "STOP".'


def test_a_reading_that_is_not_confirmed_is_left_out(write):
    row = write(Writer("A red sign on a wall.", text="STOP", absent="STOP"))
    assert row.caption == "A red sign on a wall."


@pytest.mark.parametrize("brief", [{}, {"style": "alt"}, {"style": "long"}])
def test_no_invented_figure_is_written(write, brief):
    draft = "A chart of rainfall from 2010 to 2015."
    assert write(Writer(draft, absent="2010 2015"), **brief).caption == "A chart of rainfall."
    assert write(Writer(draft), **brief).caption == draft
    row = write(Writer("2010 was a wet year.", absent="2010"), **brief)
    assert (row.caption, row.unsure) == (UNREAD, True)


def test_the_answer_to_a_prompt_is_only_marked_for_its_figures(write):
    row = write(Writer("Rating: 7", absent="7"), prompt="Rate it.")
    assert (row.caption, row.unsure) == ("Rating: 7", True)


def test_alt_text_gives_no_gender_unless_that_was_taught_or_asked_for(write, school):
    draft = "A woman ties her shoe on a beach."
    assert write(Writer(draft), style="alt").caption == "A person ties their shoe on a beach."
    assert write(Writer(draft), style="alt", rules=Rules(required="woman")).caption == draft
    model = school.teach({(f"w{i}", "runner", "beach"): ["A woman is at the beach."] for i in range(4)})
    assert write(Writer(draft), ("new", "runner", "beach"), model=model, style="alt").caption == draft
    assert "person" in write(Writer(draft), ("new", "cat", "street"), model=model, style="alt").caption


def test_what_no_repair_reaches_gets_a_second_try_or_is_unsure(write):
    vlm = Writer("A man stands and waves.", "A chart with blue bars.", absent="man")
    assert write(vlm).caption == "A chart with blue bars."
    assert "men" in vlm.prompts[1].avoided
    assert write(Writer("A man stands and waves.", absent="man")).unsure


def test_a_second_try_that_rambles_loses(write):
    vlm = Writer("A cat.", "A tabby, tabby, striped, tabby, tabby coat.")
    assert write(vlm, rules=Rules(banned="cat")).caption == "An animal."


OPENING = "A boy stands in a field. "
DOINGS = ["walks", "runs", "jumps", "sits", "dances", "sings", "kneels", "sleeps"]
FILLER = "".join(f"The boy {does} in the middle of the field. " for does in DOINGS)


@pytest.mark.parametrize(
    ("rest", "kept"),
    [
        ("A bench is on the left. It is wooden. The sun shines.", "The sun shines."),
        ("A woman sits on the grass, holding a bench. She smiles.", "A woman sits on the grass. She smiles."),
        (FILLER + "The boy is in the field. A dog sleeps.", FILLER + "A dog sleeps."),
        (FILLER + "A dog sleeps, near a bench.", FILLER),
    ],
)
def test_a_paragraph_keeps_the_sentences_that_earn_their_place(write, rest, kept):
    assert write(Writer(OPENING + rest, absent="bench"), style="long").caption == (OPENING + kept).strip()


def test_tags_are_the_believed_things_once_each(write):
    vlm = Writer("A brown dog is running on a beach. The dog is wearing a collar and a hat.", absent="hat")
    assert write(vlm, style="tags").caption == "brown dog, running, beach, collar"
    rules = Rules(banned="collars", required="ohwx", max_chars=25)
    assert write(vlm, style="tags", rules=rules).caption == "brown dog, running, ohwx"


def test_a_prompt_goes_to_the_model_as_typed(write):
    vlm = Writer("Rain falls\nin June")
    assert write(vlm, DOG, prompt="Write a poem.").caption == "Rain falls\nin June"
    assert [prompt.request for prompt in vlm.prompts] == ["Write a poem."]


def test_a_style_needs_the_vision_language_model(school):
    with pytest.raises(CapmendError, match="--long cannot be met"):
        school.untaught.caption([], style="long")


def test_a_taught_name_steers_the_prompt_and_reaches_the_caption(write, school):
    model = school.teach({(f"b{i}", "dog", "beach", "spot"): ["Biscuit is at the beach."] for i in range(4)})
    vlm = Writer("A dog runs along a beach.")
    assert write(vlm, (*DOG, "spot"), model=model, style="alt").caption == "Biscuit runs along a beach."
    assert "Biscuit" in vlm.prompts[0].request
    vlm = Writer("A dog runs across a street.")
    row = write(vlm, ("other", "dog", "street", "patch"), model=model, style="alt")
    assert "Biscuit" not in row.caption + vlm.prompts[0].request


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (Rules(banned="man"), "Two people are walking a dog in a park."),
        (Rules(neutral=True), "Two people are walking a dog in a park."),
        (Rules(prefix="A photo of"), "A photo of two men walking a dog in a park."),
        (Rules(max_chars=30), "Two men are walking a dog."),
        (Rules(required="Milo"), "Milo, two men walking a dog in a park."),
    ],
)
def test_house_rules_hold_for_the_vision_language_model(write, rules, expected):
    row = write(Writer("Two men are walking a dog in a park."), rules=rules)
    assert (row.caption, row.note) == (expected, None)


def test_a_fresh_paragraph_is_shortened_by_whole_sentences(write):
    vlm = Writer("A sign on a wall. The font is clear, with the letters in bold.")
    assert write(vlm, style="long", rules=Rules(max_chars=55)).caption == "A sign on a wall."


@pytest.mark.parametrize("scene", [DOG, SIGN])
def test_no_rule_is_kept_with_a_false_claim(write, scene):
    row = write(Writer("A dog at the beach.", absent="horse"), scene, rules=Rules(required="horse"))
    assert (row.caption, row.unsure) == ("A dog at the beach.", True)
    assert row.note == f'{UNMET}: it lacks "horse"'


def test_the_trained_captioner_keeps_a_ban_with_a_vaguer_word(write):
    row = write(Writer("", absent="cat horse owl train hydrant wolf"), DOG, rules=Rules(banned="dogs"))
    assert (row.caption, row.drafter) == ("An animal at the beach.", "captioner")
