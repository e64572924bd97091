import io
import zlib

import pytest
import typer
from PIL import Image
from typer.testing import CliRunner


@pytest.fixture(scope="session")
def picture():
    """The bytes of a tiny image, different for each name."""

    def make(name):
        file = io.BytesIO()
        Image.new("RGB", (8, 8), zlib.crc32(name.encode()) & 0xFFFFFF).save(file, "PNG")
        return file.getvalue()

    return make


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
