from importlib.metadata import version
from pathlib import Path

import pytest

from tests.runs.harness import logged, make, rows, table


def captions():
    make({"a.jpg": "dog", "b.jpg": "cat"})
    given = [("a.jpg", "A dog and  a yeti."), ("b.jpg", "A cat."), ("gone.jpg", "A yeti.")]
    table("in.jsonl", *({"file_name": name, "caption": text, "note": "mine"} for name, text in given))
    return given


def test_rows_gain_their_findings_and_lose_nothing(cli):
    given = captions()
    result = cli("check", "in.jsonl")
    got = rows(result.out)
    assert result.status == 3
    assert [(row["file_name"], row["caption"], row["source_note"]) for row in got] == [
        (*row, "mine") for row in given
    ]
    assert [row["doubt"] for row in got] == [0.9, 0.1, None]
    assert [got[0]["caption"][slice(*claim["span"])] for claim in got[0]["claims"] if claim["doubted"]] == [
        "yeti"
    ]
    assert got[2]["error"] == "image not found"
    assert "Doubted 1 of 4 claims: 25.0 per hundred." in result.err


def test_checking_a_checked_table_renews_its_columns(cli):
    captions()
    cli("check", "in.jsonl", "-o", "once.csv")
    assert rows(cli("check", "once.csv").out)[:2] == rows(cli("check", "in.jsonl").out)[:2]


def test_a_limit_fails_the_command_after_the_rows_are_written(cli):
    make({"a.jpg": "dog"})
    table("in.jsonl", {"file_name": "a.jpg", "caption": "A dog, a yeti."})
    assert cli("check", "in.jsonl", "--fail-above", "50").status == 0
    result = cli("check", "in.jsonl", "--fail-above", "49", "-o", "out.jsonl")
    assert result.status == 4
    assert "50.0 doubted claims per hundred is over the limit of 49" in result.err
    assert len(rows(Path("out.jsonl").read_text())) == 1


def test_a_repeated_run_asks_only_what_is_new(cli):
    captions()
    cli("check", "in.jsonl")
    make({"gone.jpg": "cow"})
    assert cli("check", "in.jsonl").status == 0
    assert len(logged("answer")) == 3


def test_it_writes_no_caption(cli):
    make({"a.jpg": "dog", "a.txt": "A yeti."})
    result = cli("check", ".", "--to", "txt", "--overwrite")
    assert result.status == 1
    assert Path("a.txt").read_text() == "A yeti."


def test_the_version(command):
    assert command("--version").out == f"capmend {version('capmend')}\n"


def test_the_summary_counts_findings_by_kind_and_fixes(cli):
    make({"a.jpg": "dog", "a.txt": "A yeti and a yeti.", "b.jpg": "cat", "b.txt": "A yeti."})
    checked = cli("check", ".").err
    assert "Findings by kind: 3 object.\nFixes: 0 applied, 3 offered." in checked
    assert "Fixes: 2 applied, 1 offered." in cli("edit", ".").err


@pytest.mark.parametrize("line", [["check"], ["check", "--fail-above", "100"], ["edit"]])
def test_a_caption_that_was_not_checked_never_counts_as_clean(cli, line):
    make({"a.jpg": "dog", "a.txt": "A dog.", "b.jpg": "dog", "b.txt": "Ein Hund im Grünen."})
    result = cli(*line, ".")
    assert result.status == 3
    assert "1 not checked" in result.err
    assert "Not checked, as their `note` explains (1): b.jpg" in result.err


@pytest.mark.parametrize(
    ("caption", "fate", "status"),
    [("A dog. Er ist müde.", "only partly checked", 3), ("", "without a caption", 4)],
)
def test_a_limit_is_not_met_by_what_is_missing_or_partly_checked(cli, caption, fate, status):
    make({"a.jpg": "dog", "a.txt": "A dog.", "b.jpg": "dog", "b.txt": caption})
    result = cli("check", ".")
    assert (result.status, f"1 not doubted, 1 {fate}." in result.err) == (0, True)
    assert cli("check", ".", "--fail-above", "100").status == status
