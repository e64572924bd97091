import os
import threading
from contextlib import ExitStack, closing

import pytest

from capmend.formats import ReadOptions
from capmend.review import server
from capmend.review.export import default_model
from capmend.review.model_host import ModelHost
from capmend.review.saving import read_for_review
from capmend.review.session import Session
from tests.review import browsers
from tests.review.fake import plain_file


@pytest.fixture(scope="session", params=browsers.PROGRAMS)
def driver(request):
    if missing := browsers.missing(request.param):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not installed: {', '.join(missing)}")
    with browsers.launch(request.param) as driver:
        yield driver


class Served:
    """A real server on loopback, which can be stopped and started again on its port."""

    def __init__(self, path, model, enabled):
        self.path, self.model, self.enabled = path, model, enabled
        self.port = 0
        self.start()

    def start(self):
        self.stack = ExitStack()
        dataset = read_for_review(self.path, ReadOptions())
        self.session = self.stack.enter_context(closing(Session(dataset)))
        listener = self.stack.enter_context(server.listen("127.0.0.1", self.port))
        app = server.create_app(self.session, ModelHost(default_model(self.session), enabled=self.enabled))
        self.port, self.url = listener.getsockname()[1], server.link(listener, app.state.token)
        self.background = app.state.review.background
        web = server.make_server(app)
        thread = threading.Thread(target=web.run, args=[[listener]])
        thread.start()
        self.stack.callback(thread.join)
        self.stack.callback(setattr, web, "should_exit", True)
        browsers.until(lambda: web.started)
        if self.model.may_edit.is_set():
            self.background.wait()

    def stop(self):
        self.model.may_edit.set()
        self.stack.close()

    def restart(self):
        self.stop()
        self.start()

    def decided(self):
        """What is on disk."""
        last = {record.file_name: record.decision for record in self.session.ledger.records()}
        return {name: (made.verdict, made.caption) for name, made in last.items() if made}


@pytest.fixture
def visit(driver, model, tmp_path, monkeypatch):
    """Opens the page on a source, or on a list of colours and captions. A script error fails the test."""
    servers = []
    monkeypatch.setenv("CAPMEND_REVIEW_TOKEN", "the same/at each start")

    def visit(source, *, enabled=True, size=(1280, 720)):
        if isinstance(source, list):
            (tmp_path / "listed").mkdir()
            source = plain_file(tmp_path / "listed", source)
        servers.append(Served(source, model, enabled))
        return browsers.Tab(driver).open(servers[-1].url, size), servers[-1]

    browsers.script_errors(driver)
    yield visit
    faults = browsers.script_errors(driver)
    driver.get("about:blank")
    for served in servers:
        served.stop()
    assert faults == []
