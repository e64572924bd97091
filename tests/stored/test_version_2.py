"""What commit 24f135a stored must open for ever. Never regenerate the files in 2/.

They are a toy collection. Image n is red, blue, green or white by n % 4, and a dog, cat, bus or kite by
n // 4 % 4; these are channels 0-3 and 4-7 of its features. `settings.json` has the settings of each training.
"""

import hashlib
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

import capmend
from capmend.cli import build_app
from capmend.formats import ReadOptions
from capmend.review.export_record import ExportRecord, read_without_exports
from capmend.review.session import Session
from capmend.runs.journal import Journal, digest
from capmend.vision.store import FeatureStore


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    """Tests work in a copy, by relative paths, as the commands that made it did."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("2"), tmp_path / "2"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def run(*arguments):
    result = CliRunner().invoke(build_app(), arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def train(output, **options):
    settings = json.loads(Path("settings.json").read_text())
    return capmend.train(
        "captions.jsonl", output, recipe="tiny", settings=settings, features="store", **options
    )


def test_the_feature_store():
    store = FeatureStore(Path("store"))
    assert len(store) == 64
    for n in range(64):
        image = store.get(store.find(str(n)))
        assert image.regions.shape == (3, 8)
        assert image.pooled.round().nonzero()[0].tolist() == [n % 4, 4 + n // 4 % 4]


def test_the_model_captions_recalls_and_rewrites():
    model = capmend.load("model", features="store", quick=True)
    (dog,) = model.caption("0.jpg", explain=True)
    nearest = dog.explanation.recalled[0]
    assert dog.caption == "A red dog in a field."
    assert (nearest.source, nearest.captions) == ("16.jpg", (dog.caption,))
    assert model.edit("0.jpg", dog.caption, mode="rewrite")[0].caption == dog.caption


def test_the_models_careful_part_doubts_the_wrong_word_most():
    model = capmend.load("model", features="store", quick=True)
    true, false = model.check(["0.jpg"] * 2, ["A red dog in a field.", "A red cat in a field."])
    assert not any(claim.doubted for claim in true.claims)
    assert max(false.claims, key=lambda claim: claim.doubt).text == "cat"
    assert false.doubt > true.doubt


@pytest.mark.parametrize("migrated", [False, True])
def test_what_the_model_was_taught(migrated):
    if migrated:  # any change stores the glossary
        run("memory", "correct", "model", "--name", "Mittens")
    entries = [json.loads(line) for line in run("memory", "list", "model", "--json").splitlines()]
    assert [(e["file_name"], e["captions"], e["shows"], e["not"]) for e in entries] == [
        ("1.jpg", ["Our dog Rex in a field."], [], []),
        ("17.jpg", ["Rex, asleep."], [], []),
        ("2.jpg", [], [], ["Rex"]),
        ("8.jpg", [], ["omnibus"], []),
        ("5.jpg", [], ["Mittens"], []),
        ("12.jpg", ["A red glider in a field."], [], []),
        ("13.jpg", ["A blue glider in a field."], [], []),
        ("14.jpg", ["A green glider in a field."], [], []),
    ]
    words = [json.loads(line) for line in run("memory", "list", "model", "--names", "--json").splitlines()]
    assert {w["name"]: (w["replaces"][0], w["individual"], w["images"]) for w in words} == {
        "Rex": ("dog", True, 2),
        "Mittens": ("cat", True, 1),
        "glider": ("kite", False, 3),
        "omnibus": ("bus", False, 1),
    }
    model = capmend.load("model", features="store", quick=True)
    assert [row.caption for row in model.caption(["17.jpg", "18.jpg", "21.jpg", "26.jpg", "15.jpg"])] == [
        "Rex, asleep.",
        "A green dog in a field.",
        "Mittens in a field.",
        "A green omnibus in a field.",
        "A white glider in a field.",
    ]


def test_a_training_that_was_stopped_in_its_last_stage_goes_on(capsys):
    trained = train("stopped")
    log = capsys.readouterr().err
    assert "careful: going on from step 20" in log
    assert not [stage for stage in ("captioner", "editnet", "dcnet") if f"{stage} epoch" in log]
    assert trained.scores["draft"]["Bleu_1"] > 0.8


def test_a_training_that_started_from_another_model_goes_on(capsys, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("capmend.training.loop.Stage.step", stop)
    with pytest.raises(KeyboardInterrupt):
        train("stopped-from-model", start="model")
    assert "captioner: going on from step 20" in capsys.readouterr().err


def test_the_journal_of_a_stopped_run():
    with closing(Journal(Path("journal.sqlite"), "stopped")) as journal:
        assert journal.get(digest("0.jpg", 1)).columns["caption"] == "A red dog in a field."


def test_the_decisions_and_checks_of_a_review():
    with closing(Session(read_without_exports(Path("review/captions.jsonl"), ReadOptions()))) as session:
        assert [(entry.status, entry.decision and entry.decision.caption) for entry in session.entries] == [
            ("retyped", "My green kite, Zoë’s."),
            ("accepted", "A red boat on a lake."),
            ("rejected", "A red door."),
            ("open", None),
            ("open", None),
        ]
        assert [len(entry.decision.labels) for entry in session.entries[:3]] == [0, 1, 1]
        assert len(session.ledger.checks()) == 5
        session.undo()
        assert session.entries[4].status == "accepted"


def test_the_record_of_a_reviews_export():
    record = ExportRecord(Path("review/captions.jsonl.review"))
    Path("review/4.txt").write_text("Changed since.")
    assert [record.is_untouched(Path(f"review/{n}.txt")) for n in range(5)] == [True] * 4 + [False]


def test_two_runs_over_sidecars_are_undone_in_turn():
    def captions():
        return {path.name: path.read_text() for path in Path("sidecars").glob("*.txt")}

    run("undo", "sidecars")
    assert captions() == dict.fromkeys(["a.txt", "b.txt", "c.txt"], "The first run's caption.\n")
    run("undo", "sidecars")
    assert captions() == {"a.txt": "My first caption.\n", "c.txt": "A linked caption.\n"}
    assert Path("sidecars/c.txt").readlink() == Path("elsewhere.md")


def test_a_caption_written_into_a_photo_is_undone_to_the_byte():
    run("undo", "photos/a.jpg")
    original = "0897ddf2a7b9e72b12a8af8f632a1607cd72b463e12cfceb645974fd789c3833"
    assert hashlib.sha256(Path("photos/a.jpg").read_bytes()).hexdigest() == original
