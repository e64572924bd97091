import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from capmend.cli.display import word_diff
from capmend.support.progress import meter
from tests.runs.harness import make, table

pty = pytest.importorskip("pty")


def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"}
    line = [sys.executable, "-m", "tests.runs.fake", *args]
    shown = b""
    with subprocess.Popen(line, stdout=theirs, stderr=theirs, env=environment), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 65536):
            shown += chunk
    os.close(ours)
    return shown.decode()


def test_a_terminal_gets_a_coloured_diff_in_which_the_users_text_stays_text():
    make({"[red]a.jpg": "dog"})
    table(
        "in.jsonl",
        {"file_name": "[red]a.jpg", "caption": "A [/bold] :cat: yeti \x1b[5m\u202e."},
        {"file_name": "[red]a.jpg", "caption": "Nonsense."},
        {"file_name": "gone\x1b[5m.jpg", "caption": "A yeti."},
    )
    shown = on_a_terminal("edit", "in.jsonl")
    assert "\x1b[31m[-yeti-]\x1b[0m\x1b[32m{+dog+}" in shown
    assert "\x1b[5m" not in shown
    plain = re.sub(r"\x1b\[[\d;?]*\w", "", shown)
    assert "[red]a.jpg  doubt 0.90\r\n  A [/bold] :cat: [-yeti-]{+dog+} \\x1b[5m\\u202e." in plain
    assert "suggestion: A dog." in plain
    assert "gone\\x1b[5m.jpg: image not found" in plain


def test_a_terminal_gets_captions_as_lines_unless_a_format_is_named():
    make({"a.jpg": "dog"})
    assert "a.jpg\x1b[0m  A dog.\r\n" in on_a_terminal("caption", "a.jpg")
    assert '{"file_name": "a.jpg", "caption": "A dog.",' in on_a_terminal("caption", "a.jpg", "--to", "jsonl")


def test_a_terminal_gets_the_doubted_phrases_in_colour_and_the_worst_caption_first():
    make({"a.jpg": "dog", "b.jpg": "dog"})
    table(
        "in.jsonl",
        {"file_name": "a.jpg", "caption": "A dog."},
        {"file_name": "b.jpg", "caption": "A yeti [b]."},
    )
    shown = on_a_terminal("check", "in.jsonl")
    assert "A \x1b[1;31m[?yeti?]\x1b[0m [b]." in shown
    assert shown.index("b.jpg") < shown.index("yeti → dog: None is there.") < shown.index("a.jpg")


def test_the_diff_shows_insertions_and_deletions():
    edits = [{"span": [5, 9], "old": " dog", "new": ""}, {"span": [2, 2], "old": "", "new": "red "}]
    assert word_diff("A dog dog.", edits).plain == "A {+red +}dog[- dog-]."


def test_resumed_work_does_not_flatter_the_time_left(monkeypatch, capsys):
    now = [1000.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    with meter("Captioning", 1000) as bar:
        bar.initial += 900
        bar.update(900)
        now[0] += 100
        bar.update(50)
    assert capsys.readouterr().err == "Captioning: 950/1000, 01:40 left\n"


@pytest.mark.parametrize("name", ["caption", "check", "edit"])
def test_help_has_an_example_and_short_groups_of_options(command, name):
    blocks = command(name, "--help").out.split("\n\n")
    assert any(f"Examples:\n    capmend {name} " in block for block in blocks)
    groups = {block.partition(":")[0]: re.findall(r"^  (-[\w-]+)", block, re.MULTILINE) for block in blocks}
    assert groups["Where the results go"] == ["-o", "--to", "--overwrite", "--dry-run"]
    assert max(map(len, groups.values())) <= 8
