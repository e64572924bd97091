"""On a real Ray, which capmend starts on loopback."""

import ipaddress
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from capmend.runs.worker import BATCH
from tests.runs.harness import collection, logged, make, process, rows, spawn, table

pytest.importorskip("ray")
pytestmark = pytest.mark.alone  # on a busy machine Ray misses its own start-up limit
COUNT = 8 * BATCH


@pytest.fixture(autouse=True)
def private_ray(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray keeps files there
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or other tests starve the workers


def wait_for(condition, child):
    deadline = time.monotonic() + 240
    while not condition():
        assert child.poll() is None, child.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_on_loopback_alone(processes):
    addresses = []
    for one in processes:
        with suppress(psutil.NoSuchProcess):
            assert "dashboard.py" not in " ".join(one.cmdline())
            addresses += [end.ip for link in one.net_connections() for end in (link.laddr, link.raddr) if end]
    assert addresses
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses)


def test_ray_resumes_outlives_a_killed_worker_and_equals_one_process(cli, monkeypatch):
    collection(COUNT - 1)
    make({"photos/100.jpg": "broken"})
    table("in.jsonl", *({"file_name": f"{n:03}.jpg", "caption": "A yeti.", "n": n} for n in range(COUNT)))
    line = ["edit", "in.jsonl", "--images", "photos"]
    with monkeypatch.context() as apart:
        apart.setenv("CAPMEND_FEATURES", "apart")
        apart.delenv("FAKE_LOG")
        expected = cli(*line).out
    whole = Path("in.jsonl").read_text()
    make({"in.jsonl": "".join(whole.splitlines(keepends=True)[:BATCH])})
    cli(*line, "--dry-run")  # leaves the first batch in the journal
    make({"in.jsonl": whole})

    with spawn(*line, "-o", "out.jsonl", "--engine", "ray", "--workers", "2", FAKE_DELAY=1.5) as child:
        try:
            wait_for(lambda: any(subject == f"dog{3 * BATCH}" for _, subject in logged("see")), child)
            family = psutil.Process(child.pid).children(recursive=True)
            busy = next(pid for pid, subject in logged("see") if subject == f"dog{3 * BATCH}")
            next(one for one in family if one.pid == busy).kill()
            assert_on_loopback_alone(family)
            out, err = child.communicate(timeout=240)
        finally:
            child.terminate()

    assert (child.returncode, out) == (3, ""), err
    assert "Traceback" not in err
    assert "Ray: A worker died" in err
    assert Path("out.jsonl").read_text() == expected
    shards = sorted(Path("out.jsonl.shards").iterdir())
    assert len(shards) > 1
    assert "".join(shard.read_text() for shard in shards) == expected
    assert len(rows(expected)) == COUNT

    assert f"({BATCH} from an earlier run)" in err
    assert Counter(subject for _, subject in logged("answer"))["dog0"] == 1
    assert len({pid for pid, subject in logged("see") if subject == f"dog{3 * BATCH}"}) == 2
    assert set(Counter(pid for pid, _ in logged("load")).values()) == {1}
    assert not psutil.wait_procs(family, timeout=30)[1]


def test_a_workers_refusal_comes_home_as_one_line():
    collection(1)
    result = process("caption", "photos", "--model", "photos", "--engine", "ray")
    assert (result.status, result.out) == (1, "")
    assert result.err.endswith("capmend: photos is not a model\n")
    assert "Traceback" not in result.err


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr("capmend.runs.cluster.find_spec", lambda name: None)
    collection(1)
    assert "pip install 'capmend[ray]'" in cli("caption", "photos", "--engine", "ray").err
