import json

import numpy as np
import pytest

from capmend import CapmendError
from capmend.cli.tables import tables
from capmend.formats import ReadOptions, read_captions
from capmend.metrics.significance import compare_means

BRIEF = "{epochs=1,max_steps=2}"
SMALL = [f"{role}.model={{hidden=8,embedding=8,attention=8}}" for role in ("captioner", "editnet", "dcnet")]
SMALL += [f"{role}.cross_entropy={BRIEF}" for role in ("captioner", "editnet", "dcnet")]
SMALL += [
    "captioner.self_critical.max_steps=1",
    "dcnet.mse.epochs=0",
    "search.max_words=3",
    "text.min_count=9",
]
SMALL += [f"matcher={{embedding=8,hidden=8,schedule={BRIEF}}}"]


@pytest.fixture
def run(flickr, tmp_path, capsys):
    def run(name, **options):
        tables(flickr.data, [name], tmp_path, features=flickr.store, changes=SMALL, **options)
        return capsys.readouterr()

    return run


def cells(table, row):
    (line,) = (line for line in table.splitlines() if line.startswith(f"| {row} |"))
    return line[2:-2].split(" | ")


def test_rows_share_stages_and_go_on(run, tmp_path):
    table, log = run("recall-1")
    assert log.index("this takes at least") < log.index(" epoch ")
    assert log.count("captioner epoch") == 4  # eight rows
    assert table == (tmp_path / "recall-1.md").read_text("utf-8") + "\n"
    assert cells(table, "+SG+RWS+WR, SCST")[-1] == "+0.8"
    again, log = run("recall-1")
    assert again == table and " epoch " not in log


def test_each_seed_trains_its_own_models_and_controls(run, tmp_path):
    table, log = run("edit-gain", seeds=2)
    assert [log.count(f"\n{stage} epoch") for stage in ("captioner", "editnet", "longer")] == [2, 2, 2]
    assert len({line for line in log.splitlines() if line.startswith("captioner epoch")}) == 2
    assert len(list(tmp_path.glob("run/tuning-*"))) == 2  # the swapped row has the same weights
    gain, each = cells(table, "Two captioners")[-2].split("; ")
    assert float(gain.split()[0]) == pytest.approx(np.mean([float(x) for x in each.split(",")]), abs=0.11)


def test_given_drafts_are_the_first_row_and_must_cover_the_test_split(run, flickr, tmp_path):
    items = read_captions(flickr.data, ReadOptions(find_images=False)).items()
    path = tmp_path / "drafts.jsonl"

    def write(items):
        rows = ({"file_name": item.file_name, "caption": item.captions[0]} for item in items)
        path.write_text("\n".join(map(json.dumps, rows)))

    write(item for item in items if item.split != "test")
    with pytest.raises(CapmendError, match="has no draft for"):
        run("edit-gain", drafts=path)
    write(items)
    assert cells(run("edit-gain", drafts=path).out, "Draft")[1:3] == ["100.0", "100.0"]  # each is a reference


def test_an_interval_over_seeds_covers_the_truth_where_one_over_images_does_not():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        gaps = rng.normal(0, 1, (3, 1)) + rng.normal(0, 10, (3, 200))  # the true gain is 0
        tests = (compare_means(each, 0 * each, 200) for each in (gaps, gaps.mean(0)))
        covered.append([test.low < 0 < test.high for test in tests])
    both, images = np.mean(covered, axis=0)
    assert both >= 0.85 and images < 0.8
