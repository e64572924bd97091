import io
import zlib
from dataclasses import replace

import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from capmend.formats import Destination, ReadOptions, read_captions
from capmend.formats.writing import check_destination, write_captions


@pytest.fixture(scope="session")
def picture():
    """The bytes of a tiny image, different for each name."""

    def make(name):
        file = io.BytesIO()
        Image.new("RGB", (8, 8), zlib.crc32(name.encode()) & 0xFFFFFF).save(file, "PNG")
        return file.getvalue()

    return make


@pytest.fixture(autouse=True)
def records(tmp_path_factory, monkeypatch):
    """The folder of this test's undo records."""
    folder = tmp_path_factory.mktemp("undo")
    monkeypatch.setenv("CAPMEND_UNDO", str(folder))
    return folder


@pytest.fixture
def tree(tmp_path, picture):
    """Make images from the names given, and other files from a dictionary. Returns their folder."""

    def make(*parts):
        folder = tmp_path / "data"
        for part in parts:
            for name, data in (part if isinstance(part, dict) else {part: picture(part)}).items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return folder

    return make


@pytest.fixture
def run():
    """Run one command function as the command line would."""

    def invoke(command, *arguments):
        app = typer.Typer()
        app.command()(command)
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    return invoke


def save_to_source(source, rows, *, dry_run=False, copy_to=None):
    destination = Destination(copy_to, "source", not copy_to, dry_run)
    check_destination(rows, destination, source=source)
    return write_captions(rows, destination, source=source)


@pytest.fixture
def mend():
    """Read captions, and save what `change` makes of each to their source."""

    def save(path, change, options=None, **keywords):
        source = read_captions(path, options or ReadOptions())
        rows = [replace(row, caption=change(row.caption or "")) for row in source.rows]
        return save_to_source(source, rows, **keywords)

    return save
