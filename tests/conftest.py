import os
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from capmend.support.privacy import disable_telemetry

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test models are tiny, and tests run side by side
disable_telemetry()  # tests import some libraries before capmend does


@pytest.fixture(scope="session")
def shared():
    """The folder of real data. Tests that need it skip without it, except in CI."""
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing")
    return path


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    os.environ["CAPMEND_FEATURES"] = str(tmp_path_factory.mktemp("features"))
    os.environ["CAPMEND_UNDO"] = str(tmp_path_factory.mktemp("undo"))


@pytest.fixture(autouse=True)
def take_turns(request, tmp_path_factory):
    """Tests run side by side, but one that is marked `alone` gets the machine to itself."""
    folder = tmp_path_factory.getbasetemp().parent  # shared by pytest-xdist's workers
    if not os.environ.get("PYTEST_XDIST_WORKER"):
        yield
        return
    everyone = [f"gw{number}" for number in range(int(os.environ["PYTEST_XDIST_WORKER_COUNT"]))]
    workers = everyone if request.node.get_closest_marker("alone") else [os.environ["PYTEST_XDIST_WORKER"]]
    with ExitStack() as held:
        with FileLock(folder / "queue.lock"):
            for worker in workers:
                held.enter_context(FileLock(folder / f"{worker}.lock"))
        yield


@pytest.fixture(scope="session")
def flickr(shared, tmp_path_factory):
    """A small Flickr8k in its own format, and a store of its real features: 400 images of each split."""
    from benchmarks.flickr8k_features import convert

    root = tmp_path_factory.mktemp("flickr")
    store = convert(shared, root / "store", most=400)
    (root / "data").mkdir()
    kept = set()
    for split, count in (("train", 400), ("dev", 60), ("test", 40)):
        listed = (shared / "flickr8k" / f"Flickr_8k.{split}Images.txt").read_text().split()
        names = [name for name in listed if store.find(name)][:count]
        (root / "data" / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names))
        kept.update(names)
    lines = (shared / "flickr8k" / "Flickr8k.token.txt").read_text().splitlines()
    (root / "data" / "Flickr8k.token.txt").write_text("\n".join(x for x in lines if x.split("#")[0] in kept))
    return SimpleNamespace(data=root / "data", store=store.folder, images=shared / "flickr8k" / "images")
