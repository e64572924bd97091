"""Decisions: what they do, and that none is ever lost or put on the wrong row."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from capmend.errors import CapmendError
from capmend.formats import read_captions
from capmend.review.session import Session
from tests.review.fake import CAPTIONS, plain_file, write_jsonl


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_each_verdict_and_its_undo_outlast_a_restart(start, captions):
    client = start(captions)
    before = client.states()
    client.decide("1.png", "accepted")
    client.decide("2.png", "rejected")
    client.decide("0.png", "retyped", caption="Mine.")
    client.decide("0.png", "open")
    client = start(captions)
    client.post("/api/decisions/undo")
    assert client.states()[:3] == [
        ("retyped", "Mine."),
        ("accepted", "A red boat on a 🌊 lake."),
        ("rejected", "A red door."),
    ]
    assert [client.post("/api/decisions/undo").status_code for _ in range(4)] == [200, 200, 200, 400]
    assert start(captions).states() == before


def test_accepting_keeps_the_words_that_were_seen(client):
    assert client.decide("1.png", "accepted", caption="Seen.").json()["rows"][0]["caption"] == "Seen."


def test_accept_above_takes_only_sure_open_edits_and_is_one_action(start, captions):
    client = start(write_jsonl(captions, [*records(captions), {"file_name": "1.png", "caption": ""}]))
    client.decide("1.png", "retyped", caption="Mine.")  # the first of this image's two rows
    before = client.states()
    assert client.post("/api/decisions/accept-above", json={"confidence": 0.6}).json()["count"] == 2
    assert [status for status, _ in client.states()] == [
        "open",
        "retyped",
        "accepted",
        "accepted",
        "open",
        "open",
    ]
    assert client.post("/api/decisions/undo").json()["count"] == 2
    assert client.states() == before


def test_fixes_taken_together_are_saved_and_leave_other_doubts_open(start, tmp_path):
    texts = ["<think>Hm.</think> A van.", "<think>Hm.</think> A blue van and a lion.", "A blue van."]
    captions = plain_file(tmp_path, [("red", text) for text in texts])
    client, body = start(captions), {"fixes": "chatter"}
    assert [len(client.rows(kind=kind)) for kind in ("chatter", "offered", "attribute")] == [2, 2, 2]
    counted = client.post("/api/decisions/take-fixes", json=body | {"dry_run": True}).json()
    assert (counted["count"], counted["still_open"], counted["summary"]["can_undo"]) == (2, 1, False)
    assert client.post("/api/decisions/take-fixes", json=body | {"status": "rejected"}).json()["count"] == 0
    assert [client.post("/api/decisions/take-fixes", json=body).json()["count"] for _ in "12"] == [2, 0]
    client.post("/api/source", json={})
    assert [one["caption"] for one in records(captions)] == ["A van.", "A blue van and a lion.", texts[2]]
    client = start(captions)
    assert client.states()[:2] == [("accepted", "A van."), ("open", "A red van and a lion.")]
    client.post("/api/decisions/undo")
    client.post("/api/source", json={})
    assert [one["caption"] for one in records(captions)] == texts


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"status": "retyped"}, 400),
        ({"status": "retyped", "caption": " \n"}, 400),
        ({"status": "retyped", "caption": "x" * 20_001}, 422),
        ({"status": "retyped", "caption": "\ud800"}, 422),
        ({"status": "maybe"}, 422),
        ({"status": "accepted", "id": "nothing"}, 404),
    ],
)
def test_a_bad_decision_is_refused_in_one_line(client, body, status):
    content = json.dumps({"id": client.row("0.png")["id"], **body})
    response = client.post("/api/decisions", content=content, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert isinstance(response.json()["detail"], str)
    assert not client.get("/api/summary").json()["can_undo"]


def test_a_decision_that_cannot_be_saved_does_not_show(client):
    client.app.state.review.session.ledger._db.execute("PRAGMA max_page_count = 1")
    response = client.decide("0.png", "retyped", caption="long " * 4000)
    assert (response.status_code, "full" in response.json()["detail"]) == (500, True)
    assert client.row("0.png")["status"] == "open"


def test_decisions_follow_their_rows_when_the_file_changes(start, captions):
    original = records(captions)
    client = start(captions)
    for name in ("0.png", "1.png", "2.png"):
        client.decide(name, "accepted")
    changed = [
        {"file_name": "0.png", "caption": "A new row."},
        {"file_name": "2.png", "caption": "Something else now."},
        {"file_name": "1.png", "caption": "A red boat on a 🌊 lake."},  # as it was accepted
        original[0],
        original[0],
    ]
    client = start(write_jsonl(captions, changed))
    assert [status for status, _ in client.states()] == ["open", "open", "accepted", "accepted", "open"]
    assert client.get("/api/summary").json()["detached"] == 1
    assert client.row("1.png")["original"] == CAPTIONS[1][1]  # so that rejecting it brings that back

    assert client.post("/api/decisions/undo").json()["rows"][0]["file_name"] == "1.png"
    client = start(write_jsonl(captions, original))
    assert [status for status, _ in client.states()][:3] == ["accepted", "open", "accepted"]


def test_decisions_follow_captions_that_are_saved_again_and_again(start, captions):
    texts = ["One.", "Two."]
    for round in range(3):
        client = start(write_jsonl(captions, [{"file_name": "0.png", "caption": text} for text in texts]))
        assert client.get("/api/summary").json()["detached"] == 0
        assert [status for status, _ in client.states()] == ["retyped" if round else "open"] * 2
        for row in client.rows():
            client.post(
                "/api/decisions", json={"id": row["id"], "status": "retyped", "caption": f"A\n{round}"}
            )
        texts = [f"A {round}"] * 2  # on one line, as a sidecar would hold it


def test_any_run_of_actions_and_restarts_matches_a_plain_stack(captions):
    rng, dataset = random.Random(0), read_captions(captions)
    session, stack, undone = Session(dataset), [[("open", text) for _, text in CAPTIONS]], []
    for step in range(120):
        move = rng.choice(["retyped", "retyped", "rejected", "open", "undo", "undo", "redo", "restart"])
        if move == "restart":
            session.close()
            session = Session(dataset)
        elif move == "redo":
            assert bool(session.undone) == bool(undone)
            if undone:
                session.redo()
                stack.append(undone.pop())
        elif move != "undo":
            undone = []
            index = rng.randrange(5)
            session.decide(session.entries[index], move, f"Text {step}")
            stack.append(stack[-1].copy())
            stack[-1][index] = (move, f"Text {step}" if move == "retyped" else CAPTIONS[index][1])
        elif len(stack) > 1:
            session.undo()
            undone.append(stack.pop())
        assert [(entry.status, entry.caption) for entry in session.entries] == stack[-1]
        assert session.counts["open"] == sum(status == "open" for status, _ in stack[-1])
    session.close()


def test_every_confirmed_decision_survives_a_kill(start, captions):
    write_jsonl(captions, [{"file_name": "0.png", "caption": f"Row {n}"} for n in range(200)])
    command = [sys.executable, "-m", "capmend", "review", captions, "--no-model", "--port", "0"]
    confirmed = set()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, _, token = server.stdout.readline().strip().partition("?token=")
            headers = {"Authorization": f"Bearer {token}"}
            assert url.startswith("http://127.0.0.1:")
            with (
                httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as web,
                ThreadPoolExecutor(4) as pool,
            ):

                def reject(row):
                    web.post("api/decisions", json={"id": row["id"], "status": "rejected"}).raise_for_status()
                    confirmed.add(row["id"])
                    if len(confirmed) >= 25:
                        server.kill()

                for row in web.get("api/rows?limit=200").json()["rows"]:
                    pool.submit(reject, row)
        finally:
            server.kill()
    stored = {row["id"] for row in start(captions, enabled=False).rows(status="rejected", limit=200)}
    assert len(confirmed) >= 25 and confirmed <= stored


def test_a_read_only_folder_keeps_its_decisions_and_takes_new_ones(start, captions, tmp_path, monkeypatch):
    start(captions).decide("0.png", "rejected")
    start.stop()
    before = {path: path.read_bytes() for path in captions.parent.iterdir()}
    monkeypatch.setattr("capmend.review.ledger.user_data_path", lambda _: tmp_path / "data")
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda path, _: captions.parent != path)
        client = start(captions)
        client.decide("1.png", "rejected")
        assert Path(client.post("/api/export", json={"format": "csv"}).json()["path"]).is_file()
    assert len(start(captions).rows(status="rejected")) == 2
    assert {path: path.read_bytes() for path in captions.parent.iterdir()} == before


def test_a_second_review_of_one_file_is_refused(client, captions):
    with pytest.raises(CapmendError, match="in use"):
        Session(read_captions(captions))


@pytest.fixture
def stored(captions):
    return Path(shutil.copy(Path(__file__).with_name("format-1.review"), f"{captions}.review"))


def test_format_1_opens(start, captions, stored):
    client = start(captions, enabled=False)
    assert client.states()[:3] == [
        ("retyped", "Zoë's kite."),
        ("accepted", "A red boat on a 🌊 lake."),
        ("rejected", "A red door."),
    ]
    assert client.row("3.png")["confidence"] == 0.6
    assert client.post("/api/decisions/undo").json()["rows"][0]["file_name"] == "2.png"
    client.decide("3.png", "accepted")
    statuses = [status for status, _ in start(captions, enabled=False).states()]
    assert statuses == ["retyped", "accepted", "open", "accepted", "open"]


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 99", "newer capmend"), ("application_id = 7", "not a file of review")],
)
def test_a_newer_or_foreign_file_is_refused_and_left_alone(captions, stored, pragma, message):
    with closing(sqlite3.connect(stored)) as db:
        db.execute(f"PRAGMA {pragma}")
    before = stored.read_bytes()
    with pytest.raises(CapmendError, match=message):
        Session(read_captions(captions))
    assert stored.read_bytes() == before
