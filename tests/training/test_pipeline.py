import json
import random
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import capmend
from benchmarks.scores import evaluate
from capmend import CapmendError
from capmend.formats import ReadOptions
from capmend.storage.model_folder import STARTER, TrainedModel
from capmend.storage.weights import load_tensors
from capmend.text.vocabulary import END, UNK
from capmend.training.drafts import garbled
from capmend.training.run import Run
from capmend.training.scaling import scaled
from capmend.training.stages import collapsed
from capmend.training.train import prepare

QUICK = {f"{role}.cross_entropy.max_steps": 3 for role in ("captioner", "editnet", "dcnet")}
QUICK |= {"careful.schedule.max_steps": 3, "careful.faults": 40, "search.max_words": 6}
CAPTIONER_ONLY = QUICK | {"editnet": False, "dcnet": False, "careful": False}


def train(flickr, folder, settings, **options):
    return capmend.train(
        flickr.data, folder, features=flickr.store, recipe="tiny", settings=settings, **options
    )


def trainer(flickr, folder, settings, **options):
    run, reading = Run(folder, quiet=True), ReadOptions(find_images=False)
    return prepare([flickr.data], reading, "tiny", QUICK | settings, run, features=flickr.store, **options)


def test_brief_training_on_real_features_learns_to_look_at_the_image(flickr, tmp_path, capsys):
    settings = {"editnet": False, "dcnet": False, "careful": False, "captioner.model.hidden": 64}
    settings |= {"captioner.cross_entropy": {"epochs": 5, "max_steps": 99, "batch": 25}}
    trained = train(flickr, tmp_path, settings)
    log = capsys.readouterr().err
    assert "captioner epoch 5/5: loss" in log
    assert "neighbours' consensus" in log
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")

    dev = trainer(flickr, tmp_path / "unused", {}).collection.dev
    captions = [row.caption for row in capmend.load(tmp_path, features=flickr.store).caption(dev.names)]
    matched, shifted = (
        evaluate(x, dev.captions).corpus["CIDEr"] for x in (captions, captions[1:] + captions[:1])
    )
    assert matched == pytest.approx(trained.scores["draft"]["CIDEr"], abs=0.03)
    assert matched > max(0.2, 2 * shifted)


def test_no_training_image_recalls_its_own_captions(flickr, tmp_path):
    split = trainer(flickr, tmp_path, {}).train
    assert not (split.found.units == torch.arange(len(split))[:, None].numpy()).any()


def test_a_whole_sentence_earns_more_than_one_that_stops_at_an_article(flickr, tmp_path):
    split = trainer(flickr, tmp_path, {}).train
    a = split.vocabulary.ids["a"]
    whole = [captions[0] for captions in split.references[:50]]
    dangling = [[*ids, split.vocabulary.ids["with"], a] for ids in whole]
    rewards = [split.rewards.score([[*ids, END] for ids in kind], range(50)) for kind in (whole, dangling)]
    assert (rewards[0] > rewards[1]).mean() > 0.9


def test_killed_at_random_moments_the_same_command_ends_with_the_same_model(flickr, tmp_path):
    def command(folder):
        changes = [f"--set={key}={value}" for key, value in QUICK.items()]
        arguments = [flickr.data, "-o", folder, "--features", flickr.store, "--recipe", "tiny", *changes]
        return [sys.executable, "-m", "capmend", "train", *arguments]

    train(flickr, tmp_path / "whole", QUICK)
    rng = random.Random(0)
    for moment in ("captioner epoch 1", "editnet epoch 1"):
        with subprocess.Popen(command(tmp_path / "killed"), stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(moment) for line in process.stderr)
            time.sleep(rng.uniform(0, 0.1))
            process.kill()
    with pytest.raises(CapmendError, match="has not finished training"):
        capmend.load(tmp_path / "killed")
    finished = subprocess.run(command(tmp_path / "killed"), capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "captioner epoch" not in finished.stderr
    for role in ("captioner", "editnet", "dcnet"):
        whole, killed = (
            load_tensors(tmp_path / name / f"{role}.safetensors")[0] for name in ("whole", "killed")
        )
        torch.testing.assert_close(killed, whole, atol=1e-6, rtol=0)
    (row,) = capmend.load(tmp_path / "killed").edit(next(flickr.images.iterdir()), "A dog.", confidence=1)
    assert row.caption == "A dog."


def test_a_finished_model_is_replaced_only_on_request(flickr, tmp_path):
    first = train(flickr, tmp_path, CAPTIONER_ONLY, quiet=True)
    assert train(flickr, tmp_path, CAPTIONER_ONLY, quiet=True) == first
    with pytest.raises(CapmendError, match="--overwrite"):
        train(flickr, tmp_path, CAPTIONER_ONLY | {"text.min_count": 9})
    before = len(TrainedModel.load(tmp_path).vocabulary)
    train(flickr, tmp_path, CAPTIONER_ONLY | {"text.min_count": 9}, overwrite=True, quiet=True)
    assert len(TrainedModel.load(tmp_path).vocabulary) < before


@pytest.mark.parametrize(("redraft", "edits"), [("always", True), ("if-better", False)])
def test_an_editor_that_harms_drafts_is_kept_out_of_captioning(flickr, tmp_path, redraft, edits):
    settings = {
        "captioner.cross_entropy.max_steps": 40,
        "dcnet.cross_entropy.rate": 1e-9,
        "dcnet.mse.epochs": 0,
        "dcnet.model.pointer": False,
    }
    settings |= {"editnet": False, "careful": False, "fusions": [{"editnet": 1, "captioner": 1}]}
    train(flickr, tmp_path, QUICK | settings | {"redraft": redraft})
    assert ("did not improve" in (tmp_path / "report.txt").read_text()) != edits
    model, name = (
        capmend.load(tmp_path, features=flickr.store),
        (flickr.data / "Flickr_8k.devImages.txt").read_text().split()[0],
    )
    (result,) = model.caption(name)
    assert (result.caption != result.draft) == edits
    assert model.edit(name, result.draft, mode="rewrite")[0].caption != result.draft


def test_captions_are_punctuated_like_the_collection_where_the_rules_allow(flickr, tmp_path):
    names = (flickr.data / "Flickr_8k.trainImages.txt").read_text().split()[:100]
    rows = [json.dumps({"file_name": name, "caption": "Valve: rusty, old. Paint gone."}) for name in names]
    (tmp_path / "data.jsonl").write_text("\n".join(rows))
    settings = CAPTIONER_ONLY | {"captioner.cross_entropy": {"epochs": 8, "max_steps": 40}}
    capmend.train(
        tmp_path / "data.jsonl", tmp_path / "m", features=flickr.store, recipe="tiny", settings=settings
    )
    model, plain = capmend.load(tmp_path / "m", features=flickr.store), "Valve rusty old paint gone."
    assert model.caption(names[0])[0].caption == "Valve: rusty, old. Paint gone."
    for rules in (capmend.Rules(max_chars=len(plain)), capmend.Rules(required="rusty old")):
        assert model.caption(names[0], rules=rules)[0].caption == plain


def test_a_run_keeps_its_recipe_when_an_upgrade_changes_the_defaults(flickr, tmp_path, monkeypatch, capsys):
    first = train(flickr, tmp_path, CAPTIONER_ONLY, quiet=True)
    monkeypatch.setattr("capmend.training.recipe.scaled", lambda size: scaled(size) | {"text.min_count": 9})
    assert train(flickr, tmp_path, CAPTIONER_ONLY) == first
    assert " epoch " not in capsys.readouterr().err
    train(flickr, tmp_path, CAPTIONER_ONLY, overwrite=True)
    assert TrainedModel.load(tmp_path).manifest.recipe["text"]["min_count"] == 9


def test_starting_from_a_model_grows_its_vocabulary_and_keeps_its_weights(flickr, tmp_path):
    train(flickr, tmp_path / "old", CAPTIONER_ONLY | {"text.min_count": 9, "captioner.model.hidden": 24})
    frozen = CAPTIONER_ONLY | {"captioner.cross_entropy.rate": 1e-12}
    train(flickr, tmp_path / "new", frozen, start=tmp_path / "old")
    old, new = TrainedModel.load(tmp_path / "old"), TrainedModel.load(tmp_path / "new")
    assert new.vocabulary.words[: len(old.vocabulary)] == old.vocabulary.words != new.vocabulary.words
    grown = new.decoders["captioner"].state_dict()
    for name, tensor in old.decoders["captioner"].state_dict().items():
        torch.testing.assert_close(grown[name][: len(tensor)], tensor)
    with pytest.raises(CapmendError, match="share one vocabulary"):
        capmend.load([tmp_path / "old", tmp_path / "new"])


def test_cross_fitted_drafts_come_from_models_that_never_saw_the_image(flickr, tmp_path, monkeypatch):
    from capmend.training.stages import DecoderTrainer

    seen, taught = {}, DecoderTrainer._inputs_and_targets

    def watched(decoder_trainer, batch):
        seen.setdefault(decoder_trainer.decoder, set()).update(decoder_trainer._items(batch))
        return taught(decoder_trainer, batch)

    monkeypatch.setattr(DecoderTrainer, "_inputs_and_targets", watched)
    drafters = trainer(flickr, tmp_path, {"drafts.source": "crossfit", "drafts.folds": 3})._drafters()
    assert sorted(item for _, items in drafters for item in items) == list(range(400))
    assert all(seen[drafter] and not seen[drafter] & set(items) for drafter, items in drafters)


def test_the_copying_stage_teaches_an_editor_to_follow_its_draft(flickr, tmp_path):
    settings = {"dcnet.copying": {"epochs": 8, "batch": 16, "rate": 2e-2, "word_rate": 4}}
    settings |= {"dcnet.cross_entropy.rate": 1e-9, "dcnet.mse.epochs": 0}
    prepared = trainer(flickr, tmp_path, settings | {"text.max_words": 4, "search.max_words": 4})
    drafts = [captions[0] for captions in prepared.dev.references]
    written = prepared.dev.write(prepared.editor("dcnet"), prepared.search, drafts)
    kept, chance = (
        np.mean([len({*a} & {*b}) for a, b in zip(written, given, strict=True)])
        for given in (drafts, drafts[30:] + drafts[:30])
    )
    assert kept > 1.5 * chance


def test_garbling_drops_and_swaps_its_share_of_words():
    captions = [list(range(4 + 10 * i, 14 + 10 * i)) for i in range(400)]
    assert garbled(captions, 0, np.random.default_rng(0)) == captions
    drafts = garbled(captions, 0.2, np.random.default_rng(0))
    assert sum(map(len, drafts)) == pytest.approx(3600, abs=60)
    assert sum(len({*a} & {*b}) for a, b in zip(drafts, captions, strict=True)) == pytest.approx(3200, abs=80)


def test_another_systems_drafts_are_used_where_it_has_them(flickr, tmp_path):
    names = trainer(flickr, tmp_path, {}).collection.train.names
    rows = [{"file_name": f"train\\{name}", "caption": "A dog zzyzx."} for name in names[:5]]
    path = tmp_path / "drafts.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    prepared = trainer(flickr, tmp_path, {}, drafts=path)
    drafts, given = prepared.drafts.written["searched"], [*prepared.vocabulary.encode(["a", "dog"]), UNK]
    assert drafts[:5] == [given] * 5
    assert all(draft and draft != given for draft in drafts[5:])
    path.write_text(json.dumps({"file_name": "other.jpg", "caption": "A dog."}))
    with pytest.raises(CapmendError, match="no draft for any training image"):
        trainer(flickr, tmp_path, {}, drafts=path)


def test_a_plain_folder_gets_a_dev_split_and_its_faults_are_named(flickr, tmp_path, capsys):
    folder = tmp_path / "photos"
    folder.mkdir()
    photos = sorted(flickr.images.iterdir())[:12]
    for i, photo in enumerate(photos):
        shutil.copy(photo, folder / f"{i}.jpg")
        (folder / f"{i}.txt").write_text(f"A Glidex kite number {i} flies.")
    (folder / "broken.png").write_bytes(b"PK\x03\x04")
    (folder / "broken.txt").write_text("A broken file.")
    trained = capmend.train(folder, tmp_path / "model", recipe="tiny", settings=CAPTIONER_ONLY)
    assert "10 training images with 10 captions, and 2 for dev" in capsys.readouterr().err
    assert [problem.split(":")[0] for problem in trained.problems] == ["broken.png"]
    model = TrainedModel.load(tmp_path / "model")
    assert model.spellings == {"glidex": "Glidex"}
    assert model.recaller.memory.captions is None

    for split, names in (("train", range(11)), ("test", [3])):
        (tmp_path / "split" / split).mkdir(parents=True)
        for name in (f"{i}.{ending}" for i in names for ending in ("jpg", "txt")):
            shutil.copy(folder / name, tmp_path / "split" / split / name)
    prepare([tmp_path / "split"], ReadOptions(), "tiny", {}, Run(tmp_path / "run"))
    assert "also training images (1): test/3.jpg = train/3.jpg" in capsys.readouterr().err


def test_a_bad_output_folder_is_refused_before_any_work(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for folder, message in (
        (tmp_path, "other files"),
        (tmp_path / "notes.txt", "a file"),
        (STARTER, "never"),
    ):
        with pytest.raises(CapmendError, match=message):
            capmend.train("anything", folder)


def test_collapse_is_noticed():
    assert collapsed([[4, 5, 6]] * 8 + [[7, 8]])
    assert collapsed([[i, 5, 5, 5] for i in range(10, 20)])
    assert not collapsed([[4, i, 5, 4, 6] for i in range(10, 20)])


@pytest.mark.parametrize(("gain", "chosen"), [(0.02, (0, 2)), (0.005, (1, 2)), (-0.02, (1, 2))])
def test_dev_changes_a_penalty_only_for_a_clear_gain(flickr, tmp_path, gain, chosen):
    prepared = trainer(flickr, tmp_path, CAPTIONER_ONLY)
    dev = prepared.fusion_search.dev  # the captioner is trained by now
    dev.write = lambda decoder, search, rules: search
    dev.evaluate = lambda search: SimpleNamespace(corpus={"CIDEr": 1 + gain * (search.length_penalty == 0)})
    search = prepared.model.manifest.search
    assert (search.length_penalty, search.repeat_penalty, search.max_words) == (*chosen, 6)
