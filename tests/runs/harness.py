"""Fixtures that run capmend, with the fake model, in an empty folder."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from capmend import pipeline
from capmend.cli import main
from tests.runs.fake import ROOT, FakeModel


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("CAPMEND_FEATURES", str(tmp_path / "features"))
    monkeypatch.setenv("FAKE_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs a command line in this process."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["capmend", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture
def cli(command, monkeypatch):
    monkeypatch.setattr(pipeline, "load", FakeModel)
    return command


def spawn(*args, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "tests.runs.fake", *args],
        env=os.environ | {key: str(value) for key, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def process(*args, **environment):
    child = spawn(*args, **environment)
    out, err = child.communicate(timeout=300)
    return SimpleNamespace(status=child.returncode, out=out, err=err)


def make(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def collection(count, caption=None):
    """photos/000.jpg and so on, with sidecars if a caption is given."""
    make({f"photos/{n:03}.jpg": f"dog{n}" for n in range(count)})
    if caption:
        make({f"photos/{n:03}.txt": caption + "\n" for n in range(count)})


def table(name, *records):
    make({name: "".join(json.dumps(record) + "\n" for record in records)})


def rows(text):
    return [json.loads(line) for line in text.split("\n") if line]


def logged(event):
    """The process and subject of each time that the fake model did this."""
    path = Path(os.environ["FAKE_LOG"])
    lines = [line.split(" ", 2) for line in path.read_text().split("\n")[:-1]] if path.exists() else []
    return [(int(line[0]), line[-1]) for line in lines if line[1] == event]
