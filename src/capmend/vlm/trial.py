"""Testing a model on drawn pictures whose answers are known, before any caption depends on it."""

import hashlib
import json
import logging
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from capmend.errors import CapmendError, ResourceError
from capmend.support.machine import features_folder
from capmend.support.threads import parallel_map
from capmend.vlm.critique import Unreadable
from capmend.vlm.interface import VisionLanguageModel
from capmend.vlm.server import ServerModel

log = logging.getLogger("capmend")

FACTS = {  # each kind's question, and the values that pictures take
    "things": ("Is there a {} in the image?", ("circle", "square", "triangle")),
    "colours": ("Is there anything {} in the image?", ("red", "green", "blue", "yellow")),
    "text": ('Is the word "{}" written in the image?', ("HOTEL", "RIVER", "MUSIC", "BREAD")),
    "counts": ("Are there exactly {} coloured shapes in the image?", ("two", "three", "four")),
    "sides": ("Are the coloured shapes on the {} side of the image?", ("left", "right")),
}
CAPTION = 'There are {counts} {colours} {things}s on the {sides}. The word "{text}" is written below them.'
EASY = ("things", "colours", "text")  # the kinds that any model with eyes can judge
SHORT, LONG = 4, 12  # pictures, at the start of a run and for `capmend inspect`
PASS = 2 / 3  # of the easy answers must be right; a blind model gets exactly half
VERSION = 1  # of the stored calibration; it is part of the file's name


class Answer(NamedTuple):
    kind: str
    true: bool
    odds: float | None

    @property
    def right(self) -> bool:
        return self.odds is not None and (self.odds > 0 if self.true else self.odds < 0)


def scenes(count: int) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Each scene with its twin, which differs in every fact. A question is true of just one of the two."""
    chance = random.Random(0)
    for _ in range(count // 2):
        drawn = zip(*(chance.sample(values, 2) for _, values in FACTS.values()), strict=True)
        first, second = (dict(zip(FACTS, values, strict=True)) for values in drawn)
        yield from ((first, second), (second, first))


def draw(scene: dict[str, str]) -> Image.Image:
    pen = ImageDraw.Draw(picture := Image.new("RGB", (512, 512), "white"))
    for place in range(FACTS["counts"][1].index(scene["counts"]) + 2):
        circle = ((80 if scene["sides"] == "left" else 320) + place % 2 * 115, 110 + place // 2 * 150, 54)
        corners = {"circle": 90, "square": 4, "triangle": 3}[scene["things"]]
        pen.regular_polygon(circle, corners, fill=scene["colours"], outline="black")
    pen.text((256, 430), scene["text"], "black", ImageFont.load_default(80), anchor="mm")
    return picture


def examine(model: VisionLanguageModel, count: int, kinds: Sequence[str]) -> list[Answer]:
    """Raises if the model is of no use."""

    def one(pair: tuple[dict[str, str], dict[str, str]]) -> list[Answer]:
        asked = [
            (kind, true, scene[kind])
            for kind in kinds
            for scene, true in zip(pair, (True, False), strict=True)
        ]
        odds = model.look(draw(pair[0])).ask([FACTS[kind][0].format(value) for kind, _, value in asked])
        return [Answer(kind, true, said) for (kind, true, _), said in zip(asked, odds, strict=True)]

    try:
        answers = [answer for some in parallel_map(one, scenes(count), model.parallel) for answer in some]
        if fault := _fault([answer for answer in answers if answer.kind in EASY]):
            raise CapmendError(fault)
        if isinstance(model, ServerModel) and model.critiques:
            model.critiques = _critiques(model)
    except CapmendError as error:  # no row is at fault
        raise ResourceError(f"--vlm failed its test on drawn pictures: {error}") from error
    return answers


def earned_floor(answers: list[Answer]) -> float:
    """The log-odds that a no is wrong, by Laplace's rule. No answer on a photo is trusted more."""
    noes = [answer.right for answer in answers if (answer.odds or 0) < 0]
    return math.log((noes.count(False) + 1) / (noes.count(True) + 1))


def _fault(answers: list[Answer]) -> str | None:
    read = [answer.odds for answer in answers if answer.odds is not None and not math.isnan(answer.odds)]
    right = sum(answer.right for answer in answers)
    if len(read) < PASS * len(answers):
        return "it answers neither yes nor no; it may be a base model, or have the wrong chat template"
    if min(read) >= 0 or max(read) <= 0:
        said = "yes" if max(read) > 0 else "no"
        return f"it says {said} to everything; it may not see images (llama-server needs --mmproj)"
    if right < PASS * len(answers):
        return f"only {right} of {len(answers)} answers were right; it may not see images, or be too small"
    return None


def _critiques(model: ServerModel) -> bool:
    """A small model lists no false phrase whatever the caption, which would pass them all."""
    scene, twin = next(scenes(SHORT))
    caption = CAPTION.format_map(scene | {"colours": twin["colours"]})
    with suppress(Unreadable):
        found = model.look(draw(scene)).critique(caption) or []
        if any(twin["colours"] in caption[slice(*one.span)] for one in found):
            return True
    log.warning("--vlm cannot list a caption's faults, so each claim takes a request.")
    return False


def admit(model: VisionLanguageModel) -> None:
    """The short test. The long one's calibration is the better, where `capmend inspect` has stored it."""
    model.floor = earned_floor(examine(model, SHORT, EASY))
    with suppress(OSError, ValueError, LookupError, TypeError):
        model.floor = float(json.loads(calibration_file(model).read_bytes())["floor"])


def calibration_file(model: VisionLanguageModel) -> Path:
    return (
        features_folder() / f"vlm-{VERSION}-{hashlib.sha256(model.identity.encode()).hexdigest()[:16]}.json"
    )
