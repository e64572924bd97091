"""Against servers that the tests start on loopback: a scripted one for faults, and a real one."""

import json
import signal
import socket
import ssl
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import httpx
import pytest
from PIL import Image

from capmend.errors import CapmendError, ResourceError
from capmend.vlm import Prompt, client
from capmend.vlm.files import ModelFiles
from capmend.vlm.server import BARE_ANSWER, ServerModel
from tests.vlm.replies import error, reply

YES, NO = BARE_ANSWER["yes"], BARE_ANSWER["no"]


def test_log_probabilities_give_odds_and_bare_answers_count_too(scripted):
    scripted.script += [reply("Yes", Yes=-0.1, No=-2.6), reply("No", No=-0.5, Not=-3.5)]
    scripted.script += map(
        reply, ["**No**.", "<|begin_of_box|>Yes", "Answer: no", "Not sure", "Nobody knows"]
    )
    assert scripted.ask(7) == pytest.approx([2.5, -3.0, NO, YES, NO, None, None])
    path, _, body = scripted.requests[0]
    assert (path, body["model"]) == ("/v1/chat/completions", "m")
    assert (body["chat_template_kwargs"], body["reasoning_effort"]) == ({"enable_thinking": False}, "none")


@pytest.mark.parametrize("broken", [float("nan"), None])
def test_log_probabilities_that_are_no_numbers_leave_the_bare_answer(scripted, broken):
    scripted.script += [reply("Yes", Yes=broken, No=broken), reply("!!!", Yes=broken, No=broken)]
    assert scripted.ask(2) == [YES, None]


def test_a_no_counts_for_no_more_than_the_model_has_earned(scripted):
    scripted.script += [reply("No", No=0, Yes=-30), reply("No"), reply("No", No=-0.5, Yes=-1.5)]
    view = scripted.view()
    view.server.floor = -2.0
    assert view.ask(["A dog?"] * 3) == [-2.0, -2.0, -1.0]


def test_openais_reasoning_models_are_asked_without_what_they_refuse(scripted):
    def answer(body):
        if "chat_template_kwargs" in body:
            return error(400, "Unknown parameter: 'chat_template_kwargs'.")
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        for field in {"temperature", "reasoning_effort"} & set(body):
            return error(400, "Unsupported value", field)
        if "logprobs" in body or "top_logprobs" in body:
            return error(403, "You are not allowed to request logprobs from this model")
        usage = {"completion_tokens_details": {"reasoning_tokens": min(body["max_completion_tokens"], 192)}}
        return (
            reply("No", usage=usage)
            if body["max_completion_tokens"] > 192
            else reply("", "length", usage=usage)
        )

    scripted.answer, view = answer, scripted.view()
    assert view.ask(["A dog?"]) == [NO]
    scripted.requests.clear()
    assert view.ask(["A cat?"]) == [NO]
    assert len(scripted.requests) == 1


def test_a_field_is_found_that_the_refusal_does_not_name(scripted):
    ollama = error(400, "invalid think value: 'none'")
    scripted.answer = lambda body: ollama if "reasoning_effort" in body else reply("Yes", Yes=-1, No=-2)
    assert scripted.ask() == [1]
    assert "logprobs" in scripted.requests[-1][2]


@pytest.mark.parametrize("status", [400, 500])
def test_a_refused_image_fails_its_row_and_changes_nothing_for_the_others(scripted, status):
    scripted.script += [reply("Yes"), error(status, "Failed to load image or audio file"), reply("Yes")]
    view = scripted.view()
    view.ask(["A dog?"])
    with pytest.raises(CapmendError, match="Failed to load image") as raised:
        view.ask(["A dog?"])
    assert not isinstance(raised.value, ResourceError)
    view.ask(["A dog?"])
    assert scripted.requests[2][2] == scripted.requests[0][2]


@pytest.mark.parametrize("shape", ["<think>{}</think>", "{}</think>", "reasoning_content", "reasoning"])
def test_a_model_that_must_think_gets_room_and_its_thoughts_are_never_the_answer(scripted, shape):
    def answer(body):
        if body["max_tokens"] < 100 or endless:
            thought, text, reason = "Okay, so", "", "length"
        else:
            thought, text, reason = "Okay, so is there no dog? There is.", "Yes", "stop"
        if "{" not in shape:
            return reply(text or None, reason, {shape: thought})
        return reply((shape if text else shape.removesuffix("</think>")).format(thought) + text, reason)

    scripted.answer, view, endless = answer, scripted.view(), False
    assert view.ask(["A dog?"] * 2) == [YES, YES]
    assert view.write(Prompt("Describe.", 9))[:2] == ("Yes", True)
    assert len(scripted.requests) == 4
    endless = True
    assert view.write(Prompt("Describe.", 9)).text == ""


def test_a_reply_says_that_it_was_cut_off(scripted):
    scripted.script.append(reply("A dog in", "length"))
    assert scripted.view().write(Prompt("Describe.", 9))[:2] == ("A dog in", False)
    assert [(body["max_tokens"], "logprobs" in body) for _, _, body in scripted.requests] == [(9, False)]


@pytest.mark.parametrize(
    "refusal",
    [
        reply(None, message={"refusal": "Not this one."}),
        reply("A man", "content_filter"),
    ],
)
def test_a_refusal_is_never_a_caption(scripted, refusal):
    scripted.script.append(refusal)
    with pytest.raises(CapmendError, match="refused"):
        scripted.view().write(Prompt("Describe.", 9))


def test_a_critique_is_one_request_under_a_schema_where_the_server_takes_one(scripted):
    found = reply('{"errors": [{"phrase": "red car", "correction": "blue car"}]}')
    scripted.answer = lambda body: error(400, "response_format") if "response_format" in body else found
    view = scripted.view()
    assert (
        view.critique("A red car.")
        == view.critique("A red car. " + "It is parked. " * 99)
        == [((2, 5), "blue")]
    )
    assert ["response_format" in body for _, _, body in scripted.requests] == [True, False, False]


def test_passing_faults_are_retried_after_the_wait_that_the_server_names(scripted, monkeypatch):
    waits = []
    monkeypatch.setattr(client, "_sleep", waits.append)
    monkeypatch.setenv(client.TIMEOUT, "0.5")
    scripted.script += [(429, {}, {"Retry-After": "7"}), (503, {}, {}), 1.0, reply("yes")]
    assert scripted.ask() == [YES]
    assert waits == [7, 0, 0]


@pytest.mark.parametrize("stall", [600.0, (429, {}, {"Retry-After": "60"})])
def test_ctrl_c_waits_for_no_answer_and_no_retry(scripted, stall):
    scripted.answer = lambda body: stall
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "  # a job ignores it
    program += f"from capmend.vlm import open_vlm; open_vlm('{scripted.url}#m', None)"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as process:
        try:
            while len(scripted.requests) < ServerModel.parallel:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()


def test_a_certificate_is_trusted_only_through_ssl_cert_file(scripted, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    scripted.socket = context.wrap_socket(scripted.socket, server_side=True)
    scripted.url, scripted.script = scripted.url.replace("http", "https"), [reply("Yes")]
    with pytest.raises(ResourceError, match="CERTIFICATE_VERIFY_FAILED"):
        scripted.ask()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert scripted.ask() == [YES]


def test_a_lasting_fault_is_one_error_that_never_shows_the_key(scripted, monkeypatch):
    monkeypatch.setenv(client.KEY, "s3cret")
    scripted.script += [(500, {"error": "bad key s3cret"}, {})] * client.ATTEMPTS + [(401, {}, {})]
    with pytest.raises(ResourceError, match="answered 500") as raised:
        scripted.ask()
    assert "s3cret" not in str(raised.value)
    assert scripted.requests[0][1]["Authorization"] == "Bearer s3cret"
    with pytest.raises(ResourceError, match=client.KEY):
        scripted.ask()


def test_images_follow_no_redirect(scripted):
    scripted.script += [(307, {}, {"Location": f"{scripted.url}/elsewhere"})]
    with pytest.raises(ResourceError, match="307"):
        scripted.ask()
    assert len(scripted.requests) == 1


def test_the_only_model_is_taken_and_a_choice_is_asked_for(scripted):
    scripted.script += [(200, {"data": [{"id": name} for name in names]}, {}) for names in ("a", "ab")]
    assert ServerModel(scripted.url).client.name == "a"
    with pytest.raises(CapmendError, match=r"2 models \(a, b\)"):
        _ = ServerModel(f"{scripted.url}/v1/").client.name
    with pytest.raises(CapmendError, match=client.KEY):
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
    view = ServerModel(real).look(Image.open(files("skimage") / "data" / "chelsea.png"))
    assert "cat" in view.write(Prompt("What animal is this? Answer briefly.", 8)).text.lower()
    cat, bus = view.ask([f"Is there a {thing} in the image?" for thing in ("cat", "bus")])
    assert cat > 0 > bus
