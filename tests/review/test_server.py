"""The API for other programs, and what the server refuses."""

import io

import pytest
from PIL import Image

from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.review import guard, server
from tests.review.fake import photo, write_jsonl


def test_caption_and_edit_take_an_image_and_its_options(client, model):
    response = client.post("/api/caption?banned=a&banned=b&max_chars=40&n_best=2", content=photo("red"))
    assert response.json()["caption"] == "A red square."
    assert model.options == {"rules": Rules(banned=("a", "b"), max_chars=40), "n_best": 2, "explain": False}
    response = client.post(
        "/api/edit", params={"caption": "🌊 red", "mode": "rewrite"}, content=photo("blue")
    )
    assert response.json()["edits"] == [
        {"span": [2, 5], "old": "red", "new": "blue", "confidence": 0.6, "kind": "repair"}
    ]
    assert model.options["mode"] == "rewrite"


def test_a_bad_upload_is_told_why(client):
    assert client.post("/api/caption").json() == {"detail": "the file is empty"}
    assert client.post("/api/caption", content=b"text").status_code == 400
    assert client.post("/api/caption", files={"image": photo("red")}).status_code == 415
    assert "caption" in client.post("/api/edit", content=photo("red")).json()["detail"]


def test_an_upload_over_the_limit_is_refused_even_if_it_gives_no_length(client, monkeypatch):
    monkeypatch.setattr(guard, "MAX_UPLOAD", 1000)
    for path in ("/api/caption", "/api/decisions"):
        assert client.post(path, content=bytes(1001)).status_code == 413
        assert client.post(path, content=iter([bytes(600)] * 2)).status_code == 413


def test_foreign_hosts_and_origins_are_refused(client):
    client.decide("0.png", "rejected")
    for headers in [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:8765"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "192.0.2.1:8765"},
        {"Origin": "http://other.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ]:
        assert client.get("/api/rows", headers=headers).status_code == 403, headers
        assert client.post("/api/decisions/undo", headers=headers).status_code == 403, headers
    assert client.row("0.png")["status"] == "rejected"
    for host in ("localhost", "127.0.0.1:9000", "[::1]:8765", "[::1]"):
        assert client.get("/", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


def test_every_route_needs_the_secret_of_this_start(start, captions):
    earlier = start(captions).headers["Authorization"]
    client = start(captions)
    token = client.headers.pop("Authorization").removeprefix("Bearer ")
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            for value in ("", "Bearer ", earlier, token):
                assert client.request(method, path, headers={"Authorization": value}).status_code == 401
    assert client.get("/api/summary?token=é").status_code == 401
    allowed = client.get("/api/summary", params={"token": token})
    assert allowed.status_code == 200 and not allowed.cookies


@pytest.mark.parametrize(("chosen", "status"), [("mine", 200), ("", 401)])
def test_a_script_chooses_the_secret_but_cannot_turn_it_off(start, captions, monkeypatch, chosen, status):
    monkeypatch.setenv("CAPMEND_REVIEW_TOKEN", chosen)
    response = start(captions).get("/api/summary", headers={"Authorization": f"Bearer {chosen}"})
    assert response.status_code == status


def test_a_public_server_takes_addresses_but_not_foreign_names(start, captions):
    client = start(captions, host="0.0.0.0", enabled=False)
    assert client.get("/", headers={"Host": "192.0.2.1:8765"}).status_code == 200
    assert client.get("/", headers={"Host": "other.example:8765"}).status_code == 403


def test_only_the_pictures_of_rows_are_served(start, captions):
    (captions.parent / "secret.png").write_text("a secret")
    client = start(write_jsonl(captions, [{"file_name": n, "caption": "x"} for n in ("0.png", "secret.png")]))
    picture = client.get(f"/api/rows/{client.row('0.png')['id']}/image")
    assert Image.open(io.BytesIO(picture.content)).size == (64, 48)
    refused = client.get(f"/api/rows/{client.row('secret.png')['id']}/image")
    assert refused.status_code == 400 and "a secret" not in refused.text
    for path in ("/1.png", "/api/rows/1.png/image", "/captions.jsonl", "/%2e%2e/server.py", "/docs"):
        assert client.get(path).status_code == 404, path


def test_openapi_describes_every_route(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/api/caption", "/api/edit", "/api/decisions"} <= set(paths)
    for operation in (operation for methods in paths.values() for operation in methods.values()):
        assert operation["description"] and set(operation["responses"]) == {"200", "default"}
    assert "application/octet-stream" in paths["/api/edit"]["post"]["requestBody"]["content"]


def test_a_port_in_use_is_an_error_only_if_it_was_asked_for(monkeypatch):
    with server.listen("127.0.0.1", 0) as first:
        port = first.getsockname()[1]
        with pytest.raises(CapmendError, match="in use"):
            server.listen("127.0.0.1", port)
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.listen("127.0.0.1", None) as second:
            assert second.getsockname()[1] != port
