"""Against servers that the tests start on loopback: a scripted one for faults, and a real one."""

import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path

import httpx
import pytest
from PIL import Image

import capmend
from capmend.errors import CapmendError, ResourceError
from capmend.vlm import Prompt, server
from capmend.vlm.files import ModelFiles
from capmend.vlm.server import ServerModel

PICTURE = Image.new("RGB", (8, 8))


def reply(text, **log_probs):
    listed = [{"token": token, "logprob": value} for token, value in log_probs.items()]
    steps = {"content": [{"token": text, "logprob": 0, "top_logprobs": listed}]} if listed else None
    return 200, {"choices": [{"message": {"content": text}, "logprobs": steps}]}, {}


@pytest.fixture
def scripted(monkeypatch):
    """Gives the replies in `script` in turn. A number is a silence of so many seconds."""
    monkeypatch.setattr(server, "FIRST_WAIT", 0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            host.requests.append((self.path, self.headers, json.loads(body or "{}")))
            step = host.script.pop(0)
            if isinstance(step, float):
                return time.sleep(step)
            status, content, headers = step
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        host.script, host.requests, host.url = [], [], f"http://127.0.0.1:{host.server_port}"
        host.ask = lambda count=1: ServerModel(f"{host.url}#m").look(PICTURE).ask(["A dog?"] * count)
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield host
        host.shutdown()


def test_log_probabilities_give_odds_and_bare_answers_count_too(scripted):
    scripted.script += [
        reply("Yes", Yes=-0.1, No=-2.6),
        reply("No", No=-0.5, Not=-4.5),
        reply("**No**."),
        reply("Hm"),
    ]
    assert scripted.ask(4) == pytest.approx([2.5, -4.0, server.BARE_ANSWER["no"], None])
    path, _, body = scripted.requests[0]
    assert (path, body["model"]) == ("/v1/chat/completions", "m")


def test_a_server_that_refuses_log_probabilities_is_asked_without(scripted):
    scripted.script += [(400, {"error": "logprobs"}, {}), reply("yes"), reply("yes")]
    assert scripted.ask(2) == [server.BARE_ANSWER["yes"]] * 2
    assert ["logprobs" in body for _, _, body in scripted.requests] == [True, False, False]


def test_a_reply_says_whether_it_was_cut_off_and_holds_no_thoughts(scripted):
    for text, reason in (("<think>Hm.</think> A dog.", "stop"), ("A dog in", "length")):
        scripted.script.append(
            (200, {"choices": [{"message": {"content": text}, "finish_reason": reason}]}, {})
        )
    model = ServerModel(f"{scripted.url}#m")
    replies = model.write([model.look(PICTURE)] * 2, [Prompt("Describe.", 9)] * 2)
    assert [each[:2] for each in replies] == [("A dog.", True), ("A dog in", False)]
    assert [(body["max_tokens"], "logprobs" in body) for _, _, body in scripted.requests] == [(9, False)] * 2


def test_passing_faults_are_retried_after_the_wait_that_the_server_names(scripted, monkeypatch):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    monkeypatch.setenv(server.TIMEOUT, "0.5")
    scripted.script += [(429, {}, {"Retry-After": "7"}), (503, {}, {}), 1.0, reply("yes")]
    assert scripted.ask() == [server.BARE_ANSWER["yes"]]
    assert waits == [7, 0, 0]


def test_a_lasting_fault_is_one_error_that_never_shows_the_key(scripted, monkeypatch):
    monkeypatch.setenv(server.KEY, "s3cret")
    scripted.script += [(500, {"error": "bad key s3cret"}, {})] * server.ATTEMPTS + [(401, {}, {})]
    with pytest.raises(ResourceError, match="answered 500") as raised:
        scripted.ask()
    assert "s3cret" not in str(raised.value)
    assert scripted.requests[0][1]["Authorization"] == "Bearer s3cret"
    with pytest.raises(ResourceError, match=server.KEY):
        scripted.ask()


def test_images_follow_no_redirect(scripted):
    scripted.script += [(307, {}, {"Location": f"{scripted.url}/elsewhere"})]
    with pytest.raises(ResourceError, match="307"):
        scripted.ask()
    assert len(scripted.requests) == 1


def test_the_only_model_is_taken_and_a_choice_is_asked_for(scripted):
    scripted.script += [(200, {"data": [{"id": name} for name in names]}, {}) for names in ("a", "ab")]
    assert ServerModel(scripted.url).name == "a"
    with pytest.raises(CapmendError, match=r"2 models \(a, b\)"):
        _ = ServerModel(f"{scripted.url}/v1/").name
    with pytest.raises(CapmendError, match=server.KEY):
        ServerModel(scripted.url.replace("//", "//me:word@"))


@pytest.fixture
def real(tmp_path):
    folder = ModelFiles.find("HuggingFaceTB/SmolVLM-256M-Instruct").folder
    model = tmp_path / "model"
    model.mkdir()
    for path in folder.iterdir():
        (model / path.name).symlink_to(path.resolve())
    settings = json.loads((folder / "preprocessor_config.json").read_text()) | {"do_image_splitting": False}
    (model / "preprocessor_config.json").unlink()
    (model / "preprocessor_config.json").write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"]) as process:
        try:
            for _ in range(300):
                assert process.poll() is None
                try:
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                except httpx.TransportError:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1#{model}"
        finally:
            process.kill()


def test_a_real_server_drafts_and_answers(real):
    model, photo = capmend.load(vlm=real), files("skimage") / "data" / "chelsea.png"
    (written,) = model.caption(photo, prompt="What animal is this? Answer briefly.", edit=False)
    assert (written.drafter, "cat" in written.caption.lower()) == ("vlm", True)
    view = ServerModel(real).look(Image.open(photo))
    cat, bus = view.ask([f"Is there a {thing} in the image?" for thing in ("cat", "bus")])
    assert cat > 0 > bus
