"""Privacy, and installs with no network. Run as a script, this runs commands behind the guard."""

import json
import os
import shutil
import subprocess
import sys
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
    """A stand-in for the hub's two calls, over a real cache folder. Its main branch is at commit bbb..."""
    state = SimpleNamespace(online=True, calls=[], files=["config.json", "spiece.model"])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def model_info(name, revision):
        state.calls.append("list")
        if not state.online:
            raise ConnectionError("no route to the hub")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in state.files])

    def download(name, file, revision):
        root = tmp_path / f"models--{name.replace('/', '--')}"
        path = root / "snapshots" / (revision or "b" * 40) / file
        if not path.exists():
            state.calls.append(file)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        if revision is None:
            (root / "refs").mkdir(exist_ok=True)
            (root / "refs" / "main").write_text("b" * 40)
        return str(path)

    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return state


@pytest.mark.parametrize("name", [*REVISIONS, "some/model"])
def test_only_what_is_missing_is_fetched_and_a_default_model_comes_from_its_commit(hub, name):
    folder = fetch(name, ["config.json"])
    assert folder.name == REVISIONS.get(name, "b" * 40)
    for _ in range(2):
        assert fetch(name, ["config.json"], ["spiece.model", "absent.json"]) == folder
    assert hub.calls == ["list", "config.json", "list", "spiece.model"]


def test_offline_only_a_needed_file_is_an_error(hub):
    folder = fetch("some/model", ["config.json"])
    hub.online = False
    assert fetch("some/model", ["config.json"], ["spiece.model"]) == folder
    with pytest.raises(CapmendError, match="could not be downloaded: no route to the hub"):
        fetch("some/model", ["config.json", "spiece.model"])
    with pytest.raises(CapmendError, match="neither a folder nor a Hugging Face id"):
        fetch("/no/such/folder", ["config.json"])
    hub.online = True
    assert (fetch("some/model", ["config.json"], ["spiece.model"]) / "spiece.model").exists()


def test_siglip_without_its_tokenizer_is_named_before_training(hub, flickr, siglip, tmp_path):
    import capmend
    from capmend.vision.checkpoint import NEEDED

    snapshot = tmp_path.joinpath(*siglip.parts[-3:])
    snapshot.mkdir(parents=True)
    for file in NEEDED:
        (snapshot / file).symlink_to(siglip / file)
    hub.online = False
    with pytest.raises(CapmendError, match=r"lacks spiece\.model.*Go online"):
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
