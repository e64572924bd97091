"""The record of where an output's captions came from."""

from pathlib import Path

import pytest

from capmend.errors import CapmendError
from capmend.formats import ReadOptions
from capmend.runs.origin import origin_of, record
from tests.runs.harness import collection


def test_an_origin_moves_with_its_folder_and_is_handed_on(tmp_path, monkeypatch):
    (tmp_path / "before" / "out").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "before")
    checked, mended = Path("checked.csv"), Path("out/mended.jsonl")
    checked.touch(), mended.touch()
    record(checked, [Path("café.csv")], ReadOptions(Path("photos"), caption_column="alt", exclude=("a*",)))
    record(mended, [checked], ReadOptions())
    assert str(tmp_path) not in Path("out/.mended.jsonl.origin").read_text()
    monkeypatch.chdir(tmp_path)
    moved = (tmp_path / "before").rename(tmp_path / "after")
    origin = origin_of(moved / mended)
    assert origin.paths == [moved / "café.csv"]
    assert origin.options == ReadOptions(moved / "photos", caption_column="alt", exclude=("a*",))


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ('{"version": 2}', "newer capmend")])
def test_a_damaged_or_newer_origin_is_refused(tmp_path, text, message):
    (output := tmp_path / "a.csv").touch()
    assert origin_of(output) is None
    (tmp_path / ".a.csv.origin").write_text(text)
    with pytest.raises(CapmendError, match=message):
        origin_of(output)


@pytest.mark.parametrize("name", ["check", "edit"])
def test_the_commands_record_it_beside_a_table(cli, name):
    collection(2, "A yeti.")
    cli(name, "photos", "-o", "out.csv", "--dry-run")
    assert not Path(".out.csv.origin").exists()
    cli(name, "photos", "-o", "out.csv", "--exclude", "001.*")
    origin = origin_of(Path("out.csv"))
    assert (origin.paths, origin.options.exclude) == ([Path("photos").resolve()], ("001.*",))
    assert cli("caption", "photos", "-o", "out.csv").status == 0
    assert origin_of(Path("out.csv")) is None
