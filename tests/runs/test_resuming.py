import os
import random
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from capmend.errors import CapmendError
from capmend.runs.journal import Answer, Journal
from capmend.runs.worker import BATCH
from tests.runs.harness import collection, logged, make, process, rows, spawn, table

COUNT = 5 * BATCH + 7


def journal_path():
    return Path(os.environ["CAPMEND_FEATURES"]) / "journal.sqlite"


def kill_until_done(line, seed, *, longest, check):
    """Repeat a command, killed each time after a random number of calls, until it gets to its end."""
    generator, kills = random.Random(seed), 0
    while (result := process(*line.split(), FAKE_KILL=generator.randrange(int(longest)))).status:
        assert result.status == -signal.SIGKILL, result.err
        check()
        kills += 1
        longest *= 1.6
    assert kills >= 3
    return kills


def assert_little_was_redone(kills):
    """A kill may cost the batch that was under way, and no more."""
    answers = Counter(subject for _, subject in logged("answer"))
    assert len(answers) == COUNT
    assert answers.total() <= COUNT + kills * BATCH
    order = [int(subject.removeprefix("dog")) // BATCH for _, subject in logged("answer")]
    assert order == sorted(order)


@pytest.mark.parametrize("seed", [0, 1])
def test_caption_survives_kills_at_random_points(seed):
    collection(COUNT)
    usual = {"drafter": "captioner", "fit": 0.0, "unsure": False}
    expected = [{"file_name": f"{n:03}.jpg", "caption": f"A dog{n}.", **usual} for n in range(COUNT)]

    def whole_or_absent():
        assert not Path("out.jsonl").exists() or rows(Path("out.jsonl").read_text()) == expected

    kills = kill_until_done("caption photos -o out.jsonl", seed, longest=20_000, check=whole_or_absent)
    assert rows(Path("out.jsonl").read_text()) == expected
    assert_little_was_redone(kills)
    assert sorted(path.name for path in Path().iterdir()) == ["out.jsonl", "photos"]


@pytest.mark.parametrize("moments", ["random", "among the writes"])
def test_killed_edits_in_place_mend_each_caption_once_and_can_be_undone(cli, moments):
    collection(COUNT, "A yeti and a yeti.")
    line = "edit photos --to txt --overwrite"

    def sidecars():
        return [Path(f"photos/{n:03}.txt").read_text() for n in range(COUNT)]

    def each_is_old_or_new():
        for n, text in enumerate(sidecars()):
            assert text in ("A yeti and a yeti.\n", f"A dog{n} and a yeti.\n")

    if moments == "random":
        kills = kill_until_done(line, 2, longest=60_000, check=each_is_old_or_new)
    else:
        kills = 1
        assert process(*line.split(), FAKE_KILL_AT="050.txt").status == -signal.SIGKILL
        each_is_old_or_new()
        assert 0 < sum("dog" in text for text in sidecars()) < COUNT
        assert process(*line.split()).status == 0
    assert sidecars() == [f"A dog{n} and a yeti.\n" for n in range(COUNT)]
    assert_little_was_redone(kills)
    cli("undo", "photos")
    assert set(sidecars()) == {"A yeti and a yeti.\n"}


def test_control_c_says_how_to_go_on(cli):
    collection(COUNT)
    with spawn("caption", "photos", FAKE_DELAY=1) as child:
        while len(logged("see")) <= BATCH and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        err = child.communicate()[1]
    assert child.returncode == 130
    assert "Repeat the command" in err
    assert "Traceback" not in err
    assert len(rows(cli("caption", "photos").out)) == COUNT
    assert_little_was_redone(1)


@pytest.mark.parametrize(("space", "culprit"), [(40_000, "journal"), (150_000, "out.jsonl")])
def test_a_full_disk_gets_a_clear_line_and_the_same_command_goes_on(cli, space, culprit):
    collection(COUNT)
    table(
        "in.jsonl",
        *({"file_name": f"{n:03}.jpg", "caption": "A yeti.", "note": "x" * 2000} for n in range(COUNT)),
    )
    stopped = process("edit", "in.jsonl", "-o", "out.jsonl", FAKE_DISK=space)
    assert stopped.status == 1
    assert culprit in stopped.err.splitlines()[-1]
    assert "Repeat the command" in stopped.err
    assert "Traceback" not in stopped.err
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "photos"]

    assert cli("edit", "in.jsonl", "-o", "out.jsonl").status == 0
    assert Path("out.jsonl").read_text() != ""
    assert_little_was_redone(1)
    assert Path("out.jsonl").read_text() == cli("edit", "in.jsonl").out


def test_only_what_changed_is_redone_and_nothing_is_stale(cli, monkeypatch):
    collection(4, "A yeti.")

    def redone(*options):
        before = len(logged("answer"))
        result = cli("edit", "photos", "--dry-run", *options)  # which leaves its answers in the journal
        return [subject for _, subject in logged("answer")[before:]], rows(result.out)

    _, first = redone()
    assert redone() == ([], first)
    stamp = Path("photos/001.jpg").stat()
    make({"photos/001.jpg": "cat1", "photos/002.txt": "The yeti.", "photos/0.jpg": "new"})
    os.utime("photos/001.jpg", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    subjects, second = redone()
    assert subjects == ["new", "cat1", "dog2"]
    assert [row["caption"] for row in second] == ["A new.", "A dog0.", "A cat1.", "The dog2.", "A dog3."]
    for option in ("--mode rewrite", "--confidence 0.9", "--passes 2", "--ban cat", "--beam 2", "--exact"):
        assert len(redone(*option.split())[0]) == 5
    monkeypatch.setenv("FAKE_IDENTITY", "taught something new")
    assert len(redone()[0]) == 5


def test_a_partial_run_is_kept_until_it_is_whole(cli):
    collection(3)
    make({"photos/001.jpg": "broken"})
    assert cli("caption", "photos", "-o", "out.csv").status == 3
    make({"photos/001.jpg": "cat"})
    assert "(2 from an earlier run)" in cli("caption", "photos", "-o", "out.csv").err
    assert [subject for _, subject in logged("answer")] == ["dog0", "dog2", "cat"]
    with closing(sqlite3.connect(journal_path())) as database:
        assert database.execute("SELECT count(*) FROM answers").fetchone() == (0,)


def test_two_runs_at_once_share_the_journal():
    collection(COUNT)
    children = [spawn("caption", "photos", FAKE_DELAY=0.05) for _ in range(2)]
    first, second = [child.communicate()[0] for child in children]
    assert [child.returncode for child in children] == [0, 0]
    assert first == second
    assert len(rows(first)) == COUNT


def test_a_journal_of_version_1_opens():
    shutil.copy(Path(__file__).with_name("journal-1.sqlite"), "journal.sqlite")
    with closing(Journal(Path("journal.sqlite"), "run")) as journal:
        assert journal.get("place") == Answer("key", "A yéti.", {"caption": "A dog.", "fit": 0.25})
        assert journal.get("elsewhere") is None


def test_a_newer_or_damaged_journal_is_refused_clearly():
    with closing(sqlite3.connect("newer.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(CapmendError, match="newer capmend"):
        Journal(Path("newer.sqlite"), "run")
    make({"damaged.sqlite": "not a database" * 100})
    with pytest.raises(CapmendError, match=r"damaged.*delete it"):
        Journal(Path("damaged.sqlite"), "run")
