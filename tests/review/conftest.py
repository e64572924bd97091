from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient

from capmend import pipeline
from capmend.formats import ReadOptions
from capmend.review.export import default_model
from capmend.review.model_host import ModelHost
from capmend.review.saving import read_for_review
from capmend.review.server import create_app
from capmend.review.session import Session
from tests.review.fake import FakeMemory, FakeModel, plain_file


@pytest.fixture(autouse=True)
def model(monkeypatch):
    fake = FakeModel()
    monkeypatch.setattr(pipeline, "load", fake)
    return fake


@pytest.fixture(autouse=True)
def memory(monkeypatch):
    fake = FakeMemory()
    monkeypatch.setattr(pipeline, "teach", fake, raising=False)
    return fake


@pytest.fixture
def captions(tmp_path):
    (tmp_path / "photos").mkdir()
    return plain_file(tmp_path / "photos")


class Client(TestClient):
    def rows(self, **query):
        return self.get("/api/rows", params=query).json()["rows"]

    def row(self, file_name):
        return next(row for row in self.rows(limit=1000, order="file") if row["file_name"] == file_name)

    def decide(self, file_name, status, **fields):
        return self.post("/api/decisions", json={"id": self.row(file_name)["id"], "status": status, **fields})

    def states(self):
        return [(row["status"], row["caption"]) for row in self.rows(order="file")]

    def wait_for_checks(self):
        self.app.state.review.background.wait()


@pytest.fixture
def start():
    """Starts a review, and waits for its background check. Starting another ends the one before."""
    with ExitStack() as stack:

        def start(path, *, enabled=True, host="127.0.0.1", split=None):
            stack.close()
            dataset = read_for_review(path, ReadOptions()).select(split)
            session = stack.enter_context(closing(Session(dataset)))
            app = create_app(session, ModelHost(default_model(session), enabled=enabled), host)
            headers = {"Authorization": f"Bearer {app.state.token}"}
            client = stack.enter_context(Client(app, base_url="http://localhost:8765", headers=headers))
            client.wait_for_checks()
            return client

        start.stop = stack.close
        yield start


@pytest.fixture
def client(start, captions):
    return start(captions)
