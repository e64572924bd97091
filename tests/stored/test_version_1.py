"""What users stored in version 1 of each format must open for ever. Never regenerate the files in 1/.

They are a toy collection: channels 0-3 of a feature are red, blue, green, white, and 4-7 dog, cat, bus, kite.
"""

import shutil
from pathlib import Path

import pytest

import capmend
from capmend.recall.lexicon import Lexicon
from capmend.storage.model_folder import TrainedModel
from capmend.vision.store import FeatureStore


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1")


def test_the_feature_store_and_the_lexicon(stored):
    store = FeatureStore(stored / "store")
    blue_dog = store.get(store.find("1"))
    assert len(store) == 64
    assert blue_dog.regions.shape == (3, 8)
    assert blue_dog.pooled.round().tolist() == [0, 1, 0, 0, 1, 0, 0, 0]
    best = Lexicon.load(stored).scores(blue_dog.pooled[None])[0].argsort()[-2:]
    assert set(TrainedModel.load(stored / "model").vocabulary.decode(best)) == {"blue", "dog"}


def test_the_model_with_its_memory_and_what_it_was_taught(stored):
    model = capmend.load(stored / "model", features=stored / "store")
    dog, taught, kite = model.caption(["0.jpg", "5.jpg", "15.jpg"], explain=True)
    assert (dog.draft, kite.caption) == ("A red dog in a field.", "A white kite in a field.")
    assert taught.caption == "Mittens, asleep."
    assert kite.explanation.recalled[0].captions == (kite.caption,)
    sound, cut = model.edit(["0.jpg"] * 2, [dog.draft, "A red dog in a"])
    assert sound.caption == dog.draft
    assert (cut.flagged, cut.suggestion) == (True, dog.caption)
    right, wrong = model.check(["0.jpg"] * 2, [dog.draft, dog.draft.replace("dog", "kite")])
    assert right.doubt < wrong.doubt


def test_a_stopped_training_run_goes_on(stored, capsys):
    options = {"recipe": stored / "recipe.toml", "features": stored / "store"}
    trained = capmend.train(stored / "captions.jsonl", stored / "stopped", **options)
    log = capsys.readouterr().err
    assert "captioner: going on from step 20" in log
    assert "matcher epoch" not in log
    assert trained.scores["draft"]["Bleu_1"] > 0.8
