"""The kind of picture that the encoder sees, and what `caption` does with it."""

from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import capmend
from capmend.drafting.prompting import Brief
from capmend.pipeline.describing import Subject
from capmend.pipeline.fitting import is_strange
from capmend.pipeline.kinds import KINDS, PHOTO, kind_of
from capmend.results import Rules
from capmend.vlm import Reply

MEMBERS = [member for members in KINDS.values() for member in members]


def one_hot(texts):
    return np.eye(len(MEMBERS))[[MEMBERS.index(text) for text in texts]]


@pytest.mark.parametrize(
    ("like", "expected"),
    [
        (["A pie chart", "A box plot"], ("a chart showing", True, True)),
        (["A pie chart", "A flowchart"], ("a chart showing", False, True)),
        ([f"{PHOTO} food"], (PHOTO, True, False)),
        ([f"{PHOTO} food", "A painting"], (PHOTO, False, False)),
    ],
)
def test_only_another_kind_makes_a_kind_unclear(like, expected):
    assert kind_of(7 * one_hot(like).sum(0), one_hot) == expected


@pytest.mark.parametrize(
    ("like", "unusual", "technical"),
    [
        (["A pie chart"], True, True),
        (["An MRI scan"], True, True),
        ([f"{PHOTO} food", "A pattern"], True, True),
        (["A sign"], True, False),
        (["A map"], False, False),
    ],
)
def test_charts_and_scientific_images_are_never_sure(like, unusual, technical):
    assert Subject(None, None, [], kind_of(one_hot(like).sum(0), one_hot), unusual).technical == technical


def test_a_draft_is_begun_with_its_kind_unless_a_prefix_begins_it():
    beginning = Brief().ask(Rules(), [], "a chart showing").beginning
    assert (
        Brief().draft(Reply(f"{beginning} rainfall by month.", True)) == "A chart showing rainfall by month."
    )
    assert Brief().ask(Rules(prefix="A dog is"), [], "a chart showing").beginning == "A dog is"
    assert not Brief().ask(Rules(), [], "").beginning


def test_the_real_encoder_knows_a_sign_and_leaves_a_photo_alone():
    sign = Image.new("RGB", (400, 400), "white")
    pen = ImageDraw.Draw(sign)
    pen.regular_polygon((200, 200, 190), 8, fill="red")
    pen.text((200, 200), "STOP", "white", ImageFont.load_default(110), anchor="mm")
    pipeline = capmend.load(quick=True)
    drawn, photo = pipeline.see([sign, files("skimage") / "data" / "chelsea.png"])
    assert kind_of(drawn.pooled, pipeline.embed) == ("a sign with", True, True)
    assert is_strange(pipeline, drawn, 1.0) and not is_strange(pipeline, photo, 1.0)
