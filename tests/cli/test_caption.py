import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from capmend.results import Rules
from tests.runs.fake import FakeModel
from tests.runs.harness import collection, logged, make, rows, spawn, table


def names(result):
    return [row["file_name"] for row in rows(result.out)]


def test_a_folder_is_walked_and_named_from_its_top(cli):
    make({"photos/b.JPG": "dog", "photos/trip/a.png": "cat", "photos/notes.md": "not a photo"})
    result = cli("caption", "photos")
    assert result.status == 0
    said = {"drafter": "captioner", "fit": 0.0, "unsure": False}
    assert rows(result.out) == [
        {"file_name": "b.JPG", "caption": "A dog.", **said},
        {"file_name": "trip/a.png", "caption": "A cat.", **said},
    ]
    assert "Captioned 2 images" in result.err


def test_several_paths_give_each_image_once_under_a_name_of_its_own(cli):
    make({"a/1.jpg": "dog", "b/1.jpg": "cat", "c/2.jpg": "cow"})
    assert names(cli("caption", "a/1.jpg", "c/2.jpg", "./a/1.jpg")) == ["a/1.jpg", "c/2.jpg"]
    assert names(cli("caption", "a", "c", "c/2.jpg")) == ["1.jpg", "2.jpg"]
    assert names(cli("caption", "a", "b", "c")) == ["a/1.jpg", "b/1.jpg", "c/2.jpg"]


def test_a_split_of_a_data_set_becomes_coco_results(cli):
    make({f"photos/{name}.jpg": name for name in ("dog", "cat", "cow")})
    images = [
        {"filename": f"{name}.jpg", "imgid": n, "cocoid": 70 + n, "split": split, "sentences": sentences}
        for n, (name, split) in enumerate([("dog", "test"), ("cat", "train"), ("cow", "test")])
        for sentences in [[{"raw": "One."}, {"raw": "Two."}]]
    ]
    make({"dataset.json": json.dumps({"images": images})})
    assert cli("caption", "dataset.json", "--split", "test", "-o", "results.json").status == 0
    results = json.loads(Path("results.json").read_text())
    assert [(row["image_id"], row["caption"]) for row in results] == [(70, "A dog."), (72, "A cow.")]


def test_piped_rows_equal_the_file_even_when_splits_fill_whole_batches(cli):
    make({f"photos/{split}/{n}.jpg": "dog" for split in ("train", "test") for n in range(32)})
    cli("caption", "photos", "-o", "out.jsonl")
    assert cli("caption", "photos").out == Path("out.jsonl").read_text()


def test_imported_features_need_no_images(cli):
    table("ids.jsonl", {"image_id": 7, "caption": "Old."})
    Path("store").mkdir()
    assert rows(cli("caption", "ids.jsonl", "--features", "store").out)[0]["caption"] == "A regions of 7."


def test_bad_files_are_named_and_stop_nothing(cli):
    collection(70)
    make({"photos/003.jpg": "broken", "photos/040.jpg": "awkward"})
    result = cli("caption", "photos", "gone.jpg")
    assert result.status == 3
    assert names(result) == [f"{n:03}.jpg" for n in range(70) if n not in (3, 40)]
    for line in ("003.jpg: not an image", "040.jpg: no caption keeps the rules", "gone.jpg: no such file"):
        assert result.err.count(line) == 1
    assert "Failed (2): 003.jpg, 040.jpg" in result.err


def test_a_run_in_which_everything_fails_leaves_the_earlier_output(cli):
    make({"a.jpg": "dog"})
    cli("caption", "a.jpg", "-o", "out.jsonl")
    make({"a.jpg": "broken"})
    assert cli("caption", "a.jpg", "-o", "out.jsonl").status == 1
    assert "A dog." in Path("out.jsonl").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("caption nowhere", "nowhere: no such file or folder"),
        ("caption empty", "empty holds no images"),
        ("caption photos --split test", "no test split"),
        ("caption photos -o out.xlsx", "end the output's name in"),
        ("caption photos --to yaml", "unknown output format"),
        ("caption photos -o mine.csv", "mine.csv exists"),
        ("caption photos -o mine.csv/out.jsonl", "is a file"),
        ("caption photos --model nowhere", "--model nowhere: no such folder"),
        ("caption lost.jsonl", "name their folder with --images"),
        ("edit lost.jsonl --images photos", "such as x.jpg, is in photos"),
        ("edit lost.jsonl --images nowhere", "--images nowhere: no such folder"),
    ],
)
def test_bad_input_gets_one_line_before_a_model_is_loaded(cli, line, cause):
    collection(1)
    Path("empty").mkdir()
    make({"mine.csv": "my work"})
    table("lost.jsonl", {"file_name": "x.jpg", "caption": "A dog."})
    result = cli(*line.split())
    assert (result.status, result.out, logged("load")) == (1, "", [])
    assert cause in result.err
    assert result.err.count("\n") == 1


def test_a_refusal_does_not_wait_for_torch():
    collection(1)
    line = [sys.executable, "-X", "importtime", "-m", "capmend", "caption", "photos", "-o", "out.xlsx"]
    err = subprocess.run(line, capture_output=True, text=True).stderr
    assert "end the output's name" in err
    assert not {"torch", "ray"} & {line.rpartition("|")[2].strip() for line in err.splitlines()}


def test_impossible_rules_are_refused_once(cli):
    collection(3)
    result = cli("caption", "photos", "--ban", "dog", "--require", "dog")
    assert (result.status, result.err) == (1, "capmend: a word is both banned and required\n")


@pytest.mark.parametrize("option", ["--workers 2", "--n-best 0", "--engine spark", "--max-chars x"])
def test_bad_usage_has_its_own_status(cli, option):
    collection(1)
    assert cli("caption", "photos", *option.split()).status == 2


def test_options_reach_the_model(cli, monkeypatch):
    heard = {}

    class Listener(FakeModel):
        def __init__(self, models, **options):
            super().__init__()
            heard.update(options, models=models)

        def caption(self, images, **options):
            heard.update(options)
            return super().caption(images, **options)

    monkeypatch.setattr("capmend.pipeline.load", Listener)
    collection(1)
    line = "--no-edit --beam 5 --n-best 2 --require dog --prefix Alt: --max-chars 80 --exact --device cpu"
    line += " --model starter --model photos"
    result = cli("caption", "photos", "--ban", "man, hot dog,", "--ban", "woman", *line.split())
    rules = Rules(banned=("man", "hot dog", "woman"), required=("dog",), prefix="Alt:", max_chars=80)
    assert heard == {
        "models": [Path("starter"), Path("photos")],
        **{"device": "cpu", "encoder": None, "exact": True, "features": None, "vlm": None, "quick": False},
        **{"edit": False, "rules": rules, "n_best": 2, "beam": 5},
    }
    assert rows(result.out)[0]["alternatives"][1] == {"caption": "Guess 1", "score": -0.3333}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--long"], {"style": "long"}),
        (["--tags", "--neutral"], {"style": "tags", "rules": Rules(neutral=True)}),
        (["--prompt", "Why?"], {"prompt": "Why?"}),
    ],
)
def test_a_brief_reaches_the_model(cli, monkeypatch, options, expected):
    heard = {}

    class Listener(FakeModel):
        def caption(self, images, **options):
            heard.update(options)
            return super().caption(images)

    monkeypatch.setattr("capmend.pipeline.load", lambda *_, **__: Listener())
    collection(1)
    assert rows(cli("caption", "photos", *options).out)[0].keys() >= {"drafter", "fit", "unsure"}
    assert heard.items() >= expected.items()


def test_the_same_command_twice_gives_the_same_output_even_inside_the_folder(cli):
    collection(3)
    assert cli("caption", "photos", "-o", "photos/captions.csv").status == 0
    first = Path("photos/captions.csv").read_bytes()
    assert cli("caption", "photos", "-o", "photos/captions.csv").status == 0
    assert Path("photos/captions.csv").read_bytes() == first
    Path("photos/001.jpg").unlink()
    assert cli("caption", "photos", "-o", "photos/captions.csv").status == 0
    assert b"001.jpg" not in Path("photos/captions.csv").read_bytes()


def test_hand_written_sidecars_are_untouched_unless_asked_and_then_undoable(cli):
    make({"photos/a.jpg": "dog", "photos/a.txt": "Rex!", "photos/b.jpg": "cat", "photos/c.txt": "Stray."})
    result = cli("caption", "photos", "--to", "txt")
    assert result.status == 0
    assert [Path(f"photos/{stem}.txt").read_text() for stem in "ab"] == ["Rex!", "A cat.\n"]
    assert [subject for _, subject in logged("answer")] == ["cat"]
    assert "captions without an image (1): c" in result.err

    assert "'Rex!' -> 'A dog.'" in cli("caption", "photos", "--to", "txt", "--overwrite", "--dry-run").err
    assert Path("photos/a.txt").read_text() == "Rex!"
    answers = len(logged("answer"))
    cli("caption", "photos", "--to", "txt", "--overwrite")
    assert (Path("photos/a.txt").read_text(), len(logged("answer"))) == ("A dog.\n", answers)
    cli("undo", "photos")
    assert Path("photos/a.txt").read_text() == "Rex!"


def test_other_columns_survive_in_any_table(cli):
    collection(1)
    make({"in.csv": "file_name,caption,licence\nphotos/000.jpg,Old.,CC0\n"})
    (row,) = csv.DictReader(io.StringIO(cli("caption", "in.csv", "--to", "csv").out.lstrip("\ufeff")))
    assert row.items() >= {"file_name": "photos/000.jpg", "caption": "A dog0.", "licence": "CC0"}.items()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_is_captioned(cli):
    name = os.fsdecode(b"caf\xe9.jpg")
    make({f"photos/{name}": "dog"})
    assert names(cli("caption", "photos")) == [name]


def test_piped_rows_arrive_while_the_run_goes_on_and_a_closed_pipe_ends_it_quietly():
    collection(320)
    with spawn("caption", "photos", FAKE_DELAY=0.5) as child:
        assert json.loads(child.stdout.readline())["file_name"] == "000.jpg"
        child.stdout.close()
        assert child.stderr.read() == ""
    assert len(logged("answer")) < 320
