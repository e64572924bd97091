"""CPU time of the review server's requests on 100,000 rows, beside the same on 1,000.

python benchmarks/review.py
"""

import gc
import json
import random
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from fastapi.testclient import TestClient

from capmend.formats import read_captions
from capmend.review.model_host import ModelHost
from capmend.review.server import create_app
from capmend.review.session import Session

ORIGINAL = "A cat in a red collar runs along the beach, number {}."


def write_rows(path: Path, count: int) -> None:
    """Rows as `capmend edit` writes them, a quarter with an edit."""
    rng = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            text = ORIGINAL.format(number)
            row = {"file_name": f"{number}.jpg", "original": text, "caption": text, "edits": []}
            if number % 4 == 0:
                edit = {"span": [2, 5], "old": "cat", "new": "dog", "confidence": rng.random()}
                row |= {"caption": text.replace("cat", "dog"), "edits": [edit]}
            print(json.dumps(row | {"fit": rng.random()}), file=file)


def measure(path: Path) -> dict[str, float]:
    start = time.process_time()
    with closing(Session(read_captions(path))) as session:
        times = {"open the file": time.process_time() - start}
        app = create_app(session, ModelHost(path.with_suffix(".model"), enabled=False))
        headers = {"Authorization": f"Bearer {app.state.token}"}
        with TestClient(app, base_url="http://localhost/api", headers=headers) as client:
            client.get("summary")
            decision = {"id": session.entries[0].id, "status": "accepted"}
            requests: dict[str, Callable] = {
                "sort, and first page": lambda: client.get("rows?status=open"),
                "next page": lambda: client.get(f"rows?status=open&after={session.entries[1].id}"),
                "search": lambda: client.get("rows?search=dog+77"),
                "decide": lambda: client.post("decisions", json=decision),
                "accept above 0.5": lambda: client.post("decisions/accept-above", json={"confidence": 0.5}),
                "undo that": lambda: client.post("decisions/undo"),
                "export": lambda: client.post("export", json={"format": "jsonl"}),
            }
            for name, request in requests.items():
                gc.collect()  # or a collection that is due falls on whichever request comes next
                start = time.process_time()
                request().raise_for_status()
                times[name] = time.process_time() - start
    return times


def main() -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (1000, 100_000):
            write_rows(path := Path(folder, f"{count}.jsonl"), count)
            results.append(measure(path))
    small, large = results
    print(f"{'CPU ms':22}{'1,000 rows':>12}{'100,000 rows':>14}{'ratio':>8}")
    for name in small:
        print(
            f"{name:22}{small[name] * 1000:12.0f}{large[name] * 1000:14.0f}{large[name] / small[name]:8.1f}"
        )


if __name__ == "__main__":
    main()
