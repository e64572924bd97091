"""The feature store under real kills, a full disk and a second process. Run as a script, this is a writer."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from capmend.errors import CapmendError
from capmend.vision.features import Features
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import FeatureStore

resource = pytest.importorskip("resource")  # Windows has no such limits, and no SIGKILL
FINGERPRINT = Fingerprint(encoder="imported:test", dim=256)
COUNT = 120


def features(number):
    values = np.random.default_rng(number).integers(-999, 999, (2 + number % 17, 256)).astype(np.float32)
    return Features(f"image{number}", values[0], values[1:])


def write(folder, seed, calls, space):
    """Store every image in an order of its own, and print each number once it is stored."""
    numbers = random.Random(seed).sample(range(COUNT), COUNT)
    batches = [numbers[start : start + 4] for start in range(0, COUNT, 4)]
    made = {number: features(number) for number in numbers}
    print("ready", flush=True)
    sys.stdin.read()
    if space:
        resource.setrlimit(resource.RLIMIT_FSIZE, (space, space))
    if calls:
        countdown = iter(range(calls, -1, -1))
        sys.setprofile(lambda *_: next(countdown) or os.kill(os.getpid(), signal.SIGKILL))
    store = FeatureStore.create(folder, FINGERPRINT)
    for batch in batches:
        store.put(*(made[number] for number in batch))
        print(*batch, flush=True)
        time.sleep(0.002)  # a turn for the other writer
    sys.setprofile(None)


def writers(folder, *plans):
    """Start these at one moment. Gives each one's exit status and the numbers that it vouched for."""
    children = [
        subprocess.Popen(
            [sys.executable, __file__, folder, *map(str, plan)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        for plan in plans
    ]
    for child in children:
        assert child.stdout.readline() == b"ready\n"
    for child in children:
        child.stdin.close()
    ends = []
    for child in children:
        with child:
            vouched = set(map(int, child.stdout.read().split()))
        ends.append((child.returncode, vouched))
    return ends


def sound_numbers(folder):
    """The images in the store, each of which must be exactly as it was given."""
    store = FeatureStore.create(folder, FINGERPRINT)
    found = {number: stored for number in range(COUNT) if (stored := store.get(f"image{number}"))}
    for number, stored in found.items():
        assert np.array_equal(stored.pooled, features(number).pooled)
        assert np.array_equal(stored.regions, features(number).regions)
    assert len(store) == len(found)
    return found.keys()


def test_two_processes_fill_one_new_store_with_each_image_once(tmp_path):
    assert [status for status, _ in writers(tmp_path, (1, 0, 0), (2, 0, 0))] == [0, 0]
    assert len(sound_numbers(tmp_path)) == COUNT
    needed = sum(2 * 256 * (1 + len(features(number).regions)) for number in range(COUNT))
    assert (tmp_path / "vectors.f16").stat().st_size == needed


def test_killed_writers_lose_nothing_that_they_had_stored(tmp_path):
    generator = random.Random(0)
    for turn in range(3):
        plans = [(2 * turn + one, generator.randrange(1, 4000), 0) for one in range(2)]
        for status, vouched in writers(tmp_path, *plans):
            assert status == -signal.SIGKILL
            assert vouched <= sound_numbers(tmp_path)
    assert 0 < len(sound_numbers(tmp_path)) < COUNT
    survivor, victim = writers(tmp_path, (7, 0, 0), (8, 3000, 0))
    assert (survivor[0], victim[0]) == (0, -signal.SIGKILL)
    assert len(sound_numbers(tmp_path)) == COUNT


def test_a_disk_that_fills_in_the_middle_of_a_number_spoils_nothing(tmp_path):
    ((status, vouched),) = writers(tmp_path, (1, 0, 200_001))
    assert status == 1
    assert 0 < len(vouched) < COUNT
    assert vouched == sound_numbers(tmp_path)
    FeatureStore(tmp_path).put(*map(features, range(COUNT)))
    assert len(sound_numbers(tmp_path)) == COUNT


if __name__ == "__main__":
    try:
        write(Path(sys.argv[1]), *map(int, sys.argv[2:]))
    except (CapmendError, OSError):
        sys.exit(1)
