import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # test models are tiny, and tests run side by side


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
