"""Privacy, and installs with no network. Run as a script, this runs commands behind the guard."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from capmend import CapmendError
from capmend.support.hub import REVISIONS, fetch
from capmend.support.privacy import OPT_OUTS

NO_NETWORK = ["unshare", "--map-root-user", "--net"]  # holds back native code too, where Linux allows it


def run_guarded(commands):
    """Python's own attempts are stopped before they begin, and listed on the last line."""
    attempts = []

    def guard(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
            attempts.append(f"{event} {arguments}")
            raise OSError("no network")

    sys.addaudithook(guard)
    from capmend.cli import build_app

    statuses = [build_app()(command, standalone_mode=False) or 0 for command in commands]
    print(json.dumps({"attempts": attempts, "statuses": statuses}))


def test_with_the_models_cached_no_command_reaches_out_or_leaves_an_id(shared, tmp_path):
    from huggingface_hub.constants import HF_HUB_CACHE

    import capmend
    from capmend.support.machine import cache_folder

    photos, home = tmp_path / "photos", tmp_path / "home"
    photos.mkdir()
    home.mkdir()
    photo = Path(shutil.copy(min((shared / "flickr8k" / "images").iterdir()), photos))
    photo.with_suffix(".txt").write_text("A blue dog.")
    capmend.load().edit(photo, "A blue dog.")  # downloads what it needs
    commands = [
        ["caption", "photos", "-o", "captions.jsonl"],
        ["edit", "photos", "-o", "edited.jsonl"],
        ["check", "photos", "-o", "checked.jsonl"],
        ["inspect", "photos"],
        ["memory", "add", "model", "photos"],
    ]
    inherited = {
        k: v for k, v in os.environ.items() if k not in OPT_OUTS and not k.startswith(("XDG_", "CI"))
    }
    places = {"HOME": home, "CAPMEND_FEATURES": tmp_path / "features", "CAPMEND_CACHE": cache_folder()}
    isolated = shutil.which("unshare") and not subprocess.run([*NO_NETWORK, "true"]).returncode
    result = subprocess.run(
        [*(NO_NETWORK if isolated else []), sys.executable, __file__, json.dumps(commands)],
        env=inherited | {"HF_HUB_CACHE": HF_HUB_CACHE} | {name: str(path) for name, path in places.items()},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == {"attempts": [], "statuses": [0] * len(commands)}
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_one_module_imports_onnx_runtime():
    import capmend

    source = Path(capmend.__file__).parent
    users = [path.name for path in source.rglob("*.py") if b"import onnxruntime" in path.read_bytes()]
    assert users == ["runtime.py"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in hub for the real client, with a cache of its own. Its main branch is at commit bbb..."""
    state = SimpleNamespace(broken=(), requests=[], files=["config.json", "spiece.model", "unwanted.bin"])

    def oid(file):
        return hashlib.sha1(file.encode()).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            state.requests.append(path)
            *_, commit, file = path.split("/")
            body = [{"type": "file", "path": name, "size": 2, "oid": oid(name)} for name in state.files]
            body = body if "/tree/" in path else {"id": "", "sha": "b" * 40} if "/api/" in path else {}
            data = json.dumps(body).encode()
            self.send_response(403 if path.endswith(state.broken) else 200)
            self.send_header("Content-Length", len(data))
            self.send_header("ETag", oid(file))
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        def do_HEAD(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        files = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        yield state
        server.shutdown()


@pytest.mark.parametrize("name", [*REVISIONS, "some/model"])
def test_files_are_fetched_once_and_a_default_model_comes_from_its_commit(hub, name):
    folder = fetch(name, ["config.json"], ["spiece.model", "absent.json"])
    assert folder.name == REVISIONS.get(name, "b" * 40)
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "spiece.model"]
    hub.requests.clear()
    assert fetch(name, ["config.json"], ["spiece.model", "absent.json"]) == folder
    assert hub.requests == []


def test_a_download_that_broke_off_is_an_error_and_is_finished_later(hub):
    hub.broken = "spiece.model"
    with pytest.raises(CapmendError, match="some/model is not a folder and could not be downloaded"):
        fetch("some/model", ["config.json"], ["spiece.model"])
    hub.broken = ()
    assert (fetch("some/model", ["config.json"], ["spiece.model"]) / "spiece.model").exists()


def test_a_wrong_name_or_a_missing_file_is_named(hub):
    with pytest.raises(CapmendError, match="neither a folder nor a Hugging Face id"):
        fetch("/no/such/folder", ["config.json"])
    with pytest.raises(CapmendError, match=r"it has no model\.safetensors"):
        fetch("some/model", ["config.json", "model.safetensors"])


def test_a_cache_that_an_earlier_release_filled_needs_no_connection(hub, tmp_path):
    folder = fetch("some/model", ["config.json"])
    shutil.rmtree(tmp_path / "models--some--model" / "trees")  # that release kept no list of files
    hub.requests.clear()
    assert fetch("some/model", ["config.json"], ["absent.json"]) == folder
    assert hub.requests == []


def test_siglip_without_its_tokenizer_is_named_before_training(hub, flickr, siglip, tmp_path):
    import capmend
    from capmend.vision.checkpoint import NEEDED

    snapshot = tmp_path.joinpath(*siglip.parts[-3:])
    snapshot.mkdir(parents=True)
    for file in NEEDED:
        (snapshot / file).symlink_to(siglip / file)
    hub.broken = ""  # every request
    with pytest.raises(CapmendError, match=r"could not be downloaded.*Go online"):
        capmend.train(flickr.data, tmp_path / "model", features=flickr.store)


def test_the_default_encoder_with_other_weights_is_damaged(hub, siglip, tmp_path):
    from safetensors.numpy import save_file

    from capmend.vision.encoder import Encoder

    snapshot = tmp_path.joinpath(*siglip.parts[-3:])
    shutil.copytree(siglip, snapshot, ignore=shutil.ignore_patterns("*.safetensors"))
    save_file({}, snapshot / "model.safetensors")
    with pytest.raises(CapmendError, match=r"is damaged; delete .*model\.safetensors"):
        Encoder()


@pytest.fixture(scope="module")
def siglip():
    from capmend.vision.encoder import Encoder

    return Encoder().checkpoint.folder


if __name__ == "__main__":
    run_guarded(json.loads(sys.argv[1]))
