"""Where the SQLite files go when the home folder is on a network disk."""

import os
from types import SimpleNamespace

import pytest

from capmend import CapmendError
from capmend.support import machine
from capmend.vision.fingerprint import Fingerprint
from capmend.vision.store import FeatureCache


@pytest.fixture
def mounts(tmp_path, monkeypatch):
    """The table of mounts, for a test to add to. The cache is in tmp_path/home."""
    table = [("/", "ext4")]
    monkeypatch.setattr(
        "psutil.disk_partitions", lambda all: [SimpleNamespace(mountpoint=at, fstype=fs) for at, fs in table]
    )
    monkeypatch.setattr(machine, "user_cache_path", lambda name: tmp_path / "home" / name)
    monkeypatch.setattr(machine, "LOCAL_DISK", tmp_path)
    for variable in ("CAPMEND_CACHE", "CAPMEND_FEATURES"):
        monkeypatch.delenv(variable, raising=False)
    return table


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "smbfs", "lustre"])
def test_features_go_to_a_private_local_folder(mounts, tmp_path, kind):
    mounts += [(tmp_path / "home", "autofs"), (tmp_path / "home", kind)]
    FeatureCache(Fingerprint(encoder="a/b", dim=4))
    (index,) = tmp_path.rglob("*.sqlite")
    local = tmp_path / f"capmend-{os.getuid()}"
    assert index.is_relative_to(local)
    assert local.stat().st_mode & 0o777 == 0o700


def test_a_cache_on_a_local_disk_stays_where_it_is(mounts, tmp_path):
    mounts += [(tmp_path, "nfs"), (tmp_path / "home", "ext4"), (tmp_path / "home" / "cap", "nfs")]
    assert machine.features_folder() == tmp_path / "home" / "capmend" / "features"


def test_the_cache_of_an_earlier_release_is_closed_to_other_accounts(mounts, tmp_path):
    (tmp_path / "home" / "capmend").mkdir(mode=0o755, parents=True)
    assert machine.features_folder().parent.stat().st_mode & 0o777 == 0o700


def test_a_link_to_a_network_disk_is_followed(mounts, tmp_path):
    (tmp_path / "server").mkdir()
    (tmp_path / "home").symlink_to(tmp_path / "server")
    mounts += [(tmp_path / "server", "nfs")]
    assert machine.features_folder() == tmp_path / f"capmend-{os.getuid()}" / "features"


def test_a_local_folder_that_others_can_open_is_refused(mounts, tmp_path, monkeypatch):
    mounts += [(tmp_path / "home", "nfs")]
    (tmp_path / f"capmend-{os.getuid()}").mkdir(mode=0o755)
    with pytest.raises(CapmendError, match=r"not a private folder of yours.*CAPMEND_FEATURES"):
        machine.features_folder()
    monkeypatch.setenv("CAPMEND_FEATURES", str(tmp_path / "chosen"))
    assert machine.features_folder() == tmp_path / "chosen"
