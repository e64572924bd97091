"""A stand-in for an OpenAI-compatible server, on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from capmend.vlm import client
from capmend.vlm.server import ServerModel


@pytest.fixture
def scripted(monkeypatch):
    """Gives the replies in `script` in turn, or what `answer` makes of each request.

    A reply is a status, a body and headers. A number is a silence of so many seconds.
    """
    monkeypatch.setattr(client, "FIRST_WAIT", 0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            host.requests.append((self.path, self.headers, body))
            step = host.answer(body)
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
        host.answer = lambda body: host.script.pop(0)
        host.view = lambda: ServerModel(f"{host.url}#m").look(Image.new("RGB", (8, 8)))
        host.ask = lambda count=1: host.view().ask(["A dog?"] * count)
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield host
        host.shutdown()
