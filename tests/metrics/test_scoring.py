"""`capmend.score` and `capmend score`."""

import csv
import json
import os
import subprocess
import sys
from unittest.mock import patch

import pytest
import typer
from typer.testing import CliRunner

from capmend.cli.score import score as command
from capmend.errors import CapmendError
from capmend.metrics.diagnostics import diagnose
from capmend.metrics.scoring import score

REFERENCES = {
    1: ["A dog runs on the grass.", "The brown dog's running outside."],
    2: ["Two cats sleep on a sofa.", "Cats asleep on a couch."],
    3: ["A man rides a red bike.", "A cyclist on a street."],
}
RESULTS = {1: "a dog runs on grass", 2: "two cats on a couch", 3: "a man on a bike"}
NAMES = {i: f"COCO_val2014_{i:012}.jpg" for i in REFERENCES}


def write(path, rows):
    path.write_text(json.dumps(rows) if path.suffix == ".json" else "\n".join(map(json.dumps, rows)))
    return path


def coco_results(path, results):
    return write(path, [{"image_id": i, "caption": caption} for i, caption in results])


@pytest.fixture
def references(tmp_path):
    images = [{"id": i, "file_name": f"val2014/{name}"} for i, name in NAMES.items()]
    annotations = [{"image_id": i, "caption": one} for i, captions in REFERENCES.items() for one in captions]
    return write(tmp_path / "references.json", {"images": images, "annotations": annotations})


@pytest.fixture
def results(tmp_path):
    return coco_results(tmp_path / "results.json", RESULTS.items())


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    with patch("capmend.cli.score.gc"):  # the command tunes the collector of what is normally its own process
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    "key",
    [
        lambda i: i,
        str,
        NAMES.get,
        lambda i: f"val2014/{NAMES[i]}",
        lambda i: f"C:\\photos\\{NAMES[i].upper()}",
        lambda i: NAMES[i].removesuffix(".jpg"),
        lambda i: f"{i:012}.jpg",
    ],
)
def test_results_are_matched_by_id_or_name(references, key):
    scores, expected = score({key(i): RESULTS[i] for i in (3, 1, 2)}, references), score(RESULTS, REFERENCES)
    assert scores == expected and scores["CIDEr"] > 1
    assert scores.images == [1, 2, 3]
    assert scores.signature == expected.signature


def test_ids_find_coco_file_names_and_the_reverse():
    by_name = {NAMES[i]: captions for i, captions in REFERENCES.items()}
    assert score(RESULTS, by_name) == score({NAMES[i]: one for i, one in RESULTS.items()}, REFERENCES)


def test_a_name_beats_another_files_numbering(tmp_path, references):
    rows = [{"file_name": f"val2014/{NAMES[i]}", "image_id": 4 - i, "caption": RESULTS[i]} for i in RESULTS]
    assert score(write(tmp_path / "r.jsonl", rows), references) == score(RESULTS, REFERENCES)


def test_a_base_name_must_be_unambiguous():
    references = {"x/a/1.jpg": ["a dog"], "x/b/1.jpg": ["a cat"]}
    assert score({"y\\b\\1.jpg": "a cat"}, references).images == ["x/b/1.jpg"]
    with pytest.raises(CapmendError, match=r"fits several reference images: 'x/a/1.jpg', 'x/b/1.jpg'"):
        score({"1.jpg": "a cat"}, references)


def test_sidecars_as_results(tmp_path, references):
    folder = tmp_path / "photos"
    folder.mkdir()
    for i, name in NAMES.items():
        (folder / name).touch()
        (folder / name).with_suffix(".txt").write_text(RESULTS[i])
    (folder / "uncaptioned.jpg").touch()
    assert score(folder, references) == score(RESULTS, REFERENCES)


@pytest.mark.parametrize("space", ["\r", "\u2028", "\n"])
def test_a_line_break_in_a_caption_shifts_nothing(tmp_path, references, space):
    broken = coco_results(tmp_path / "r.json", (RESULTS | {1: f"a dog{space}runs on grass"}).items())
    assert score(broken, references) == score(RESULTS, REFERENCES)


def test_one_image_is_explained_and_can_borrow_frequencies(tmp_path, references):
    perfect = coco_results(tmp_path / "r.json", [(1, REFERENCES[1][0])])
    alone = run(perfect, references, "--json")
    assert json.loads(alone.stdout)["CIDEr"] == 0
    assert "CIDEr is 0 for a single image" in alone.stderr and "--frequencies" in alone.stderr
    helped = run(perfect, references, "--json", "--frequencies", references)
    whole = score(RESULTS | {1: REFERENCES[1][0]}, REFERENCES)
    assert json.loads(helped.stdout)["CIDEr"] == pytest.approx(whole.per_image["CIDEr"][0])
    assert "CIDEr" not in helped.stderr and "|df:3#" in helped.stdout


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a dog"), (99, "a cat")], "no references for id 99"),
        ([(1, "a dog"), (2, "a cat"), (1, "a dog")], "more than one caption for id 1"),
        ([], "holds no"),
    ],
)
def test_bad_results_name_the_cause(tmp_path, references, rows, message):
    with pytest.raises(CapmendError, match=message):
        score(coco_results(tmp_path / "r.json", rows), references)


@pytest.mark.parametrize("name", ["empty.json", "empty.jsonl", "empty.csv"])
def test_an_empty_file_is_named(tmp_path, references, name):
    (tmp_path / name).touch()
    for pair in ((tmp_path / name, references), (RESULTS, tmp_path / name)):
        with pytest.raises(CapmendError, match=name):
            score(*pair)


@pytest.mark.parametrize(
    ("results", "references", "message"),
    [
        ({}, REFERENCES, "the results: there are no captions"),
        (RESULTS, {}, "the references: there are no captions"),
        (RESULTS, REFERENCES | {3: []}, "no references for id 3"),
        ({1: None}, REFERENCES, "is a NoneType, not text"),
        (["a dog"], REFERENCES, "must be a path"),
    ],
)
def test_bad_input_in_memory(results, references, message):
    with pytest.raises(CapmendError, match=message):
        score(results, references)


def test_an_empty_caption_scores_zero_and_counts(tmp_path, references):
    scores = score(coco_results(tmp_path / "r.json", (RESULTS | {2: ""}).items()), references)
    assert scores.images == [1, 2, 3]
    assert [scores.per_image[key][1] for key in scores] == [0] * 6
    assert any("empty caption" in note and NAMES[2] in note for note in scores.notes)


def test_partial_results_are_scored_as_their_own_set(tmp_path, references):
    part = [(1, RESULTS[1]), (3, RESULTS[3])]
    result = run(coco_results(tmp_path / "r.json", part), references, "--json")
    assert result.exit_code == 0 and "scored 2 of the 3 images" in result.stderr
    printed = json.loads(result.stdout)
    assert (printed["images"], printed["reference_images"]) == (2, 3)
    assert printed["CIDEr"] == score(dict(part), {i: REFERENCES[i] for i in (1, 3)})["CIDEr"]


def test_an_unreadable_row_gives_status_3(tmp_path, references):
    result = run(coco_results(tmp_path / "r.json", [(1, "a dog"), (2, {"a": 1})]), references)
    assert result.exit_code == 3 and "entry 2" in result.stderr and "CIDEr" in result.stdout


def test_split_and_training(tmp_path, results):
    rows = [
        {"image_id": i, "caption": one, "split": "train" if i == 3 else "test"}
        for i, captions in (REFERENCES | {3: [RESULTS[1].upper() + "!"]}).items()
        for one in captions
    ]
    data = write(tmp_path / "data.jsonl", rows)
    scores = score(results, data, split="test", training=data)
    assert scores.images == [1, 2] and scores.diagnostics["copied"] == 0.5
    assert any("other splits" in note for note in scores.notes)
    assert any("--split" in note for note in score(results, data).notes)


def test_splits_that_share_base_names_are_kept_apart(tmp_path):
    rows = [
        {"file_name": f"{split}/1.jpg", "caption": f"a {split}", "split": split}
        for split in ("train", "test")
    ]
    data = write(tmp_path / "data.jsonl", rows)
    assert score({"train/1.jpg": "wrong", "test/1.jpg": "a test"}, data, split="test")["ROUGE_L"] == 1
    assert score({"1.jpg": "a test"}, data, split="test")["ROUGE_L"] == 1
    with pytest.raises(CapmendError, match="no captions for that split"):
        score({"train/1.jpg": "a test"}, data, split="test")


def test_the_table_states_its_scale(results, references):
    table = run(results, references).stdout
    assert "x100" in table and "tok:ptb-2" in table
    assert ["CIDEr", f"{100 * score(results, references)['CIDEr']:.1f}"] in map(str.split, table.splitlines())


def test_several_results_are_compared_on_the_images_they_share(tmp_path, results, references):
    other = coco_results(tmp_path / "other.json", [(2, "a cat"), (1, "a dog")])
    result = run(results, other, references, "--json", "--per-image", tmp_path / "each.csv")
    assert "the 2 they share" in result.stderr
    first, second = json.loads(result.stdout)["results"]
    alone = score(other, references), score({i: RESULTS[i] for i in (1, 2)}, references)
    assert second["name"] == "other.json" and second["CIDEr"] == alone[0]["CIDEr"]
    assert second["versus_first"]["CIDEr"] == vars(alone[0].compare(alone[1])["CIDEr"])
    assert first["intervals"]["CIDEr"][0] < first["CIDEr"] < first["intervals"]["CIDEr"][1]
    assert "Difference from results.json" in run(results, other, references).stdout

    with (tmp_path / "each.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["results"] == "other.json"]
    assert [float(row["CIDEr"]) for row in rows] == pytest.approx(alone[0].per_image["CIDEr"])
    with pytest.raises(CapmendError, match="same images"):
        alone[0].compare(score(results, references))


def test_per_image_scores_never_replace_an_input(results, references):
    before = results.read_bytes()
    with pytest.raises(CapmendError, match="one of the inputs"):
        run(results, references, "--per-image", results)
    with pytest.raises(CapmendError, match="must end in"):
        run(results, references, "--per-image", results.with_suffix(".txt"))
    assert results.read_bytes() == before


def test_columns_are_chosen_for_each_side(tmp_path):
    table = tmp_path / "both.csv"
    table.write_text("file_name,guess,truth\na.jpg,a dog,a dog runs\nb.jpg,a cat,a cat\n")
    with pytest.raises(CapmendError, match="--ref-caption-column"):
        run(table, table, "--caption-column", "guess")
    result = run(table, table, "--caption-column", "guess", "--ref-caption-column", "truth", "--json")
    assert json.loads(result.stdout)["ROUGE_L"] == pytest.approx((1 + 2.44 * 2 / 3 / (2 / 3 + 1.44)) / 2)


def notes_on(results, references):
    return "\n".join(score(results, references, frequencies=references).notes)


@pytest.mark.parametrize(
    ("caption", "noted"),
    [
        ("一只狗在草地上跑", True),
        ("一只狗，在 Central Park 的草地上奔跑，后面跟着两个孩子和一个穿着红色衣服的女人", True),
        ("犬が芝生の上を走っている。", True),
        ("สุนัขสีน้ำตาลวิ่งบนสนามหญ้า ในสวน", True),
        ("一只 狗 在 草地 上 跑", False),
        ("犬 が フリスビー を くわえる", False),
        ("สุนัข สีน้ำตาล วิ่ง", False),
        ("A sign that reads 北京大学", False),
        ("개가 잔디 위를 달린다", False),
    ],
)
def test_text_without_spaces_is_noted_on_either_side(caption, noted):
    assert ("the results: no spaces" in notes_on(RESULTS | {1: caption}, REFERENCES)) == noted
    assert ("the references: no spaces" in notes_on(RESULTS, REFERENCES | {1: [caption]})) == noted


@pytest.mark.parametrize(
    ("results", "references", "note"),
    [
        (RESULTS, {i: str(captions) for i, captions in REFERENCES.items()}, "references: a list written as"),
        ({i: json.dumps([one]) for i, one in RESULTS.items()}, REFERENCES, "results: a list written as"),
        (RESULTS, {i: " | ".join(captions * 2) for i, captions in REFERENCES.items()}, "several captions"),
        (
            {i: f"{one}. " * 4 for i, one in RESULTS.items()},
            REFERENCES,
            "average 20 words and the references 6",
        ),
        ({1: "Ein Hund rennt", 2: "Zwei Katzen", 3: "Ein Mann"}, REFERENCES, "check the language"),
        ({0: "dark"} | RESULTS, {i: [*REFERENCES.get(i, []), "Too dark."] for i in range(4)}, ""),
        (
            dict.fromkeys(range(5), "too dark"),
            {i: [f"dog {i}", "Too dark."] for i in range(5)},
            "5 images share the reference 'Too dark.'",
        ),
    ],
)
def test_scores_that_would_mislead_are_noted(results, references, note):
    notes = notes_on(results, references)
    assert note in notes if note else not notes


def test_an_image_that_is_listed_without_references_is_left_out(references):
    document = json.loads(references.read_text())
    document["annotations"] = [one for one in document["annotations"] if one["image_id"] != 2]
    scores = score(RESULTS, write(references, document))
    assert scores == score({i: RESULTS[i] for i in (1, 3)}, REFERENCES)
    assert any("list no caption: id 2" in note for note in scores.notes)
    with pytest.raises(CapmendError, match="no references for id 2"):
        score({2: "a cat"}, references)


def test_lists_in_cells_score_as_the_references_that_they_hold(tmp_path):
    table = tmp_path / "references.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([("image_id", "captions"), *REFERENCES.items()])
    assert score(RESULTS, table) == score(RESULTS, REFERENCES)


def test_rejected_references_are_dropped_with_a_note(references):
    document = json.loads(references.read_text())
    document["annotations"].append({"image_id": 1, "caption": RESULTS[1], "is_rejected": True})
    scores = score(RESULTS, write(references, document))
    assert scores == score(RESULTS, REFERENCES)
    assert any(note.startswith(str(references)) and "rejected" in note for note in scores.notes)


def test_rows_are_chosen_for_each_side_and_exclusions_hold_for_both(tmp_path):
    def rows(captions):
        return [{"file_name": NAMES[i], "caption": caption} for i, caption in captions.items()]

    both = write(tmp_path / "both.json", {"guesses": rows(RESULTS), "truth": rows(REFERENCES)})
    result = run(both, both, "--rows", "guesses", "--ref-rows", "truth", "--exclude", NAMES[2], "--json")
    printed = json.loads(result.stdout)
    assert (printed["images"], printed["reference_images"]) == (2, 2)
    assert printed["CIDEr"] == score({i: RESULTS[i] for i in (1, 3)}, REFERENCES)["CIDEr"]


def test_the_signature_follows_the_references():
    changed = REFERENCES | {3: ["A man rides a blue bike.", "A cyclist on a street."]}
    assert score(RESULTS, changed).signature != score(RESULTS, REFERENCES).signature


def test_diagnostics():
    captions = ["a man and a man", "a cat on a bed on a rug", "a dog with a", "a dog with a", ""]
    assert diagnose([one.split() for one in captions], [["a", "dog", "with", "a"], []]) == {
        "length": 21 / 5,
        "distinct_words": 9,
        "distinct_captions": 0.8,
        "repetition": 0.2,
        "dangling": 0.4,
        "empty": 0.2,
        "copied": 0.4,
    }


def test_the_command_needs_neither_torch_nor_java(results, references):
    arguments = [sys.executable, "-X", "importtime", "-m", "capmend", "score", results, references, "--json"]
    done = subprocess.run(
        arguments, capture_output=True, text=True, check=True, env=os.environ | {"PATH": ""}
    )
    assert json.loads(done.stdout)["CIDEr"] == score(RESULTS, REFERENCES)["CIDEr"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"torch", "transformers", "PIL", "pycocoevalcap"}
