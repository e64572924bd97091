import numpy as np
import pytest
import torch
from PIL import Image

from capmend import CapmendError
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.merging import merge
from capmend.vision.store import FeatureStore


@pytest.fixture(scope="module")
def truth(shared):
    """Photos with features that were computed elsewhere, in fp32, and the mean of all such features."""
    arrays = np.load(shared / "flickr8k-features" / "dev.npz")
    features = arrays["codes"] * arrays["scale"] + arrays["offset"]
    return (
        [shared / "flickr8k" / "images" / name for name in arrays["names"][:4]],
        features[:4],
        features.mean(0),
    )


@pytest.fixture(scope="module")
def fast():
    return Encoder()


def extractor(encoder, folder):
    return FeatureExtractor(encoder, FeatureStore.create(folder, encoder.fingerprint))


def stacked(seen):
    return np.array([np.vstack([features.pooled, features.regions]) for features in seen])


def cosines(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_exact_siglip_gives_the_reference_features(truth, tmp_path):
    paths, expected, mean = truth
    found = stacked(extractor(Encoder(fast=False), tmp_path).see(paths[:2]))
    assert cosines(found - mean, expected[:2] - mean).min() > 0.999


def test_the_fast_path_stays_close_to_them(truth, fast, tmp_path):
    paths, expected, mean = truth
    close = cosines(stacked(extractor(fast, tmp_path).see(paths)) - mean, expected - mean)
    assert close[:, 0].mean() > 0.94
    assert close[:, 1:].mean() > 0.92


def test_features_are_the_same_fresh_stored_renamed_and_in_any_batch(truth, fast, tmp_path):
    paths = truth[0][:2]
    together = extractor(fast, tmp_path / "together")
    fresh = stacked(together.see(paths))
    unloaded = Encoder()
    np.testing.assert_array_equal(
        stacked(FeatureExtractor(unloaded, together.store).see(p.read_bytes() for p in paths)), fresh
    )
    assert "tower" not in vars(unloaded)
    np.testing.assert_array_equal(
        stacked(extractor(fast, tmp_path / "alone").see([Image.open(paths[1])])), fresh[1:]
    )


def test_a_bad_image_gives_an_error_in_its_place(truth, fast, tmp_path):
    absent, junk, good = extractor(fast, tmp_path).see([tmp_path / "absent.jpg", b"PK\x03\x04", truth[0][0]])
    assert "No such file" in str(absent)
    assert isinstance(junk, CapmendError)
    assert good.regions.shape == (9, 768)


def test_the_text_side_agrees_with_transformers(fast):
    from transformers import AutoTokenizer, SiglipTextModel

    texts = ["A dog's ball, on the BEACH!", "zebra", "café 42 " * 40]
    folder = fast.checkpoint.folder
    ids = AutoTokenizer.from_pretrained(folder)(
        texts, padding="max_length", max_length=64, truncation=True, return_tensors="pt"
    ).input_ids
    with torch.no_grad():
        expected = SiglipTextModel.from_pretrained(folder)(input_ids=ids).pooler_output.numpy()
    assert cosines(fast.text(texts), expected).min() > 0.97
    assert fast.text([]).shape == (0, 768)


def test_dinov2_from_a_folder_with_another_grid(truth, fast, tmp_path):
    by_id = Encoder("facebook/dinov2-small", grid=2)
    encoder = Encoder(str(by_id.checkpoint.folder), grid=2)
    assert encoder.fingerprint.digest == by_id.fingerprint.digest
    assert not encoder.reads_text
    (seen,) = extractor(encoder, tmp_path).see(truth[0][:1])
    with torch.no_grad():
        tokens = encoder.tower.model(encoder.tower.prepare(Image.open(truth[0][0]))[None]).last_hidden_state[
            0
        ]
    grid = torch.nn.functional.adaptive_avg_pool2d(tokens[1:].T.reshape(384, 16, 16), 2).flatten(1).T
    np.testing.assert_allclose(seen.pooled, tokens[0], atol=0.01)
    np.testing.assert_allclose(seen.regions, grid, atol=0.01)
    with pytest.raises(CapmendError, match=r"siglip.*dinov2.*feature size"):
        fast.fingerprint.require(by_id.fingerprint)


def test_an_encoder_that_cannot_be_had_gets_one_line(tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError("no route to the hub\nand more")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(
        CapmendError, match=r"some/encoder .* could not be downloaded: no route to the hub\. .*--encoder"
    ):
        Encoder("some/encoder")
    with pytest.raises(CapmendError, match=r"no config\.json"):
        Encoder(str(tmp_path))


@pytest.mark.parametrize("seed", range(10))
def test_a_merged_token_is_the_mean_of_its_patches(seed):
    rng = np.random.default_rng(seed)
    tokens, sizes = rng.normal(size=(30, 5)), rng.integers(1, 4, 30).astype(float)
    unit = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
    merged, new_sizes, moved = merge(tokens.copy(), sizes.copy(), rng.random(30), unit @ unit.T, 8)
    assert 22 <= len(merged) < 30
    for i, token in enumerate(merged):
        assert new_sizes[i] == sizes[moved == i].sum()
        np.testing.assert_allclose(token, np.average(tokens[moved == i], 0, sizes[moved == i]))
