"""What training leaves in a model's folder."""

import json
import shutil
from pathlib import Path

import pytest

import capmend
from capmend.storage.model_folder import TrainedModel
from capmend.training.loop import Stage

TOY = Path(__file__).with_name("2")
QUICK = {"editnet": False, "dcnet": False, "careful": False, "captioner.cross_entropy.max_steps": 3}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TOY, tmp_path / "toy"))
    return [json.loads(line) for line in Path("captions.jsonl").read_text().splitlines()]


def train(settings, **options):
    return capmend.train(
        "captions.jsonl", "new", recipe="tiny", settings=settings, features="store", **options
    )


@pytest.mark.parametrize("keep_text", [{}, {"storage.keep_text": True}])
def test_no_file_holds_a_caption_or_a_file_name_unless_asked(toy, keep_text, capsys):
    train(QUICK | keep_text)
    private = {text.encode() for row in toy for text in (row["caption"], row["file_name"])}
    files = [path for path in Path("new").rglob("*") if path.is_file()]
    holders = [path.name for path in files if any(text in path.read_bytes() for text in private)]
    assert holders == (["memory.safetensors"] if keep_text else [])
    assert "yours: A " in capsys.readouterr().err
    nearest = capmend.load("new", features="store").caption("0.jpg", explain=True)[0].explanation.recalled[0]
    assert {"red", "dog"} <= set(nearest.words)
    assert bool(nearest.captions) == bool(keep_text)


def test_a_run_that_an_earlier_release_began_stores_no_text_either(toy):
    settings = json.loads(Path("settings.json").read_text())
    capmend.train("captions.jsonl", "stopped", recipe="tiny", settings=settings, features="store")
    assert TrainedModel.load(Path("stopped")).recaller.memory.captions is None


def test_a_stopped_run_from_the_starter_goes_on_after_the_starter_has_changed(toy, monkeypatch, capsys):
    starter = Path(shutil.copytree("model", "shipped")).resolve()
    for module in ("storage.model_folder", "training.output_folder"):
        monkeypatch.setattr(f"capmend.{module}.STARTER", starter)
    settings = QUICK | {"captioner.cross_entropy": {"epochs": 2, "max_steps": 99}}
    step = Stage.step

    def stop_after_an_epoch(*arguments):
        if any(Path("new").rglob("captioner.state.*")):
            raise KeyboardInterrupt
        return step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stage, "step", stop_after_an_epoch)
        train(settings, start="starter")
    shutil.rmtree(starter)
    shutil.copytree(TOY.with_name("1") / "model", starter)
    capsys.readouterr()
    train(settings, start="starter")
    assert "captioner: going on from step" in capsys.readouterr().err
    assert not Path("new/run/starter").exists()
