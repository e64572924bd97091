"""The test on drawn pictures, against stand-in servers that read the pixels, or fail to."""

import base64
import io
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy import ndimage

from capmend.errors import ResourceError
from capmend.pipeline.rating import rate
from capmend.vlm import open_vlm, trial
from tests.vlm.replies import error, reply

SCENES = [scene for scene, _ in trial.scenes(trial.LONG)]
PICTURES = np.array([np.array(trial.draw(scene).reduce(8)) for scene in SCENES], dtype=int)


def seeing(body):
    """Knows each drawn picture by its pixels, and is never wrong about one."""
    image, text = body["messages"][0]["content"]
    picture = Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2])))
    scene = SCENES[abs(PICTURES - np.array(picture.resize((64, 64)))).sum((1, 2, 3)).argmin()]
    if "Caption:" in text["text"]:
        wrong = [(old, scene[kind]) for kind, (_, values) in trial.FACTS.items() for old in values]
        return reply(json.dumps({"errors": [{"phrase": old, "correction": new} for old, new in wrong]}))
    false = (old for kind, (_, values) in trial.FACTS.items() for old in values if old != scene[kind])
    return reply("No" if any(f" {old}" in text["text"].replace('"', "") for old in false) else "Yes")


@pytest.mark.parametrize("scene", SCENES)
def test_a_picture_shows_its_facts(scene):
    coloured = (np.array(trial.draw(scene)) == ImageColor.getrgb(scene["colours"])).all(2)
    labels, count = ndimage.label(coloured)
    assert count == {"two": 2, "three": 3, "four": 4}[scene["counts"]]
    assert set(np.nonzero(coloured)[1] < 256) == {scene["sides"] == "left"}
    filled = coloured[ndimage.find_objects(labels)[0]].mean()
    assert filled == pytest.approx(
        {"square": 1, "circle": math.pi / 4, "triangle": 0.5}[scene["things"]], abs=0.05
    )


def test_a_model_that_sees_is_admitted_and_its_bare_no_is_believed(scripted, caplog):
    scripted.answer = seeing
    model = open_vlm(f"{scripted.url}#m", None)
    assert (model.floor, len(scripted.requests), caplog.messages) == (pytest.approx(-math.log(13)), 25, [])
    assert model.look(trial.draw(SCENES[0])).ask([f"Is it {SCENES[1]['colours']}?"]) == [model.floor]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda body: reply("No"), "says no to everything"),
        (lambda body: reply("Yes"), "says yes to everything"),
        (lambda body: reply("The the the"), "neither yes nor no"),
        (lambda body: reply("Yes" if "word" in str(body) else "No"), "12 of 24 answers"),
        (lambda body: error(400, "model does not support images"), "does not support images"),
    ],
)
def test_a_useless_model_stops_the_run_with_one_line(scripted, answer, cause):
    scripted.answer = answer
    with pytest.raises(ResourceError, match=cause) as raised:
        open_vlm(f"{scripted.url}#m", None)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("critique", ['{"errors": []}', "It is fine."])
def test_a_model_that_lists_no_faults_is_not_asked_for_them(scripted, critique, caplog):
    scripted.answer = lambda body: reply(critique) if "Caption:" in str(body) else seeing(body)
    assert open_vlm(f"{scripted.url}#m", None).look(trial.draw(SCENES[0])).critique("A dog.") is None
    assert "each claim takes a request" in caplog.text


def test_the_long_test_rates_a_model_and_sets_its_calibration(scripted):
    scripted.answer, url = seeing, f"{scripted.url}#m"
    rated = rate(url, "cpu")
    assert [rated[kind] for kind in trial.FACTS] == [1] * 5
    assert rated["false_alarms"] == 0
    assert rated["faults_found"] > 0.5
    assert open_vlm(url, None).floor == pytest.approx(-math.log(61))


def test_a_run_reports_its_requests_and_a_blind_model_writes_nothing(scripted, tmp_path):
    trial.draw(SCENES[0]).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text(trial.CAPTION.format_map(SCENES[0]))
    command = [sys.executable, "-c", "from capmend.cli import main; main()", "check", tmp_path]
    command += ["--vlm", f"{scripted.url}#m"]
    scripted.answer = seeing
    ran = subprocess.run(command, capture_output=True, text=True)
    count = len(scripted.requests)
    assert f"answered {count} requests, for {100 * count:,} tokens" in ran.stderr
    scripted.answer = lambda body: reply("No")
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, "says no to everything" in ran.stderr) == (1, "", True)
