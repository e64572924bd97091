import numpy as np
import pytest
import torch

from capmend.checking.cloze.checker import ClozeChecker
from capmend.errors import CapmendError
from capmend.recall.lexicon import Lexicon
from capmend.training import loop
from capmend.training.careful.cloze import ClozeTask
from capmend.training.careful.stage import train_careful
from capmend.training.faults import Planter
from capmend.training.run import Run
from capmend.training.schedule import Schedule
from tests.checking.conftest import edited

SOUND = "a red dog sits on a roof"


def test_the_default_holds_on_new_images(editor, world):
    fresh = world.examples(100, captions=1)
    results = edited(editor, fresh.features(), [own[0] for own in fresh.captions])
    assert sum(not result.edits and not result.flagged for result in results) >= 93


def test_synonyms_and_contrasts_come_from_the_captions(editor, world):
    relations, ids = editor.relations, world.vocabulary.ids
    assert relations.same(ids["dog"], ids["hound"])
    assert not relations.same(ids["dog"], ids["cat"])
    assert set(world.vocabulary.decode(relations.neighbours[ids["roof"], :3])) == {"beach", "street", "table"}
    assert relations.agreement[ids["cat"]] > 0.8 > 0.1 > relations.agreement[ids["resting"]]


def test_a_planted_word_is_never_true_of_the_image(world):
    vocabulary = world.vocabulary
    sound, rng = vocabulary.encode(SOUND.split()), np.random.default_rng(0)
    planter = Planter(world.train, vocabulary)
    drafts = (planter.spoil(sound, [sound], {"wrong": 1}, 1, rng) for _ in range(300))
    planted = {
        vocabulary.words[new] for ids in drafts for old, new in zip(sound, ids, strict=True) if old != new
    }
    assert planted >= {"cat", "blue", "beach"}
    assert not planted & {"red", "dog", "hound", "roof"}


@pytest.mark.parametrize(
    ("kind", "example"),
    [
        ("invented", "a red dog sits on a roof on a beach"),
        ("repeated", "a red dog sits on a roof on a roof"),
        ("dropped", "a red sits on a roof"),
        ("dangling", "a red dog sits on a"),
    ],
)
def test_each_kind_of_fault_is_planted(world, kind, example):
    vocabulary, rng = world.vocabulary, np.random.default_rng(0)
    planter, sound = Planter(world.train, vocabulary), vocabulary.encode(SOUND.split())
    drafts = {
        " ".join(vocabulary.decode(planter.spoil(sound, [sound], {kind: 1}, 1, rng))) for _ in range(300)
    }
    assert {SOUND, example} <= drafts
    assert (f"{SOUND} on a roof" in drafts) == (kind == "repeated")


def test_the_states_beside_a_gap_never_see_into_it(editor):
    with torch.no_grad():
        sides = editor.cloze.read([[4, 5, 6, 7, 8], [9], [4, 5, 10, 7, 8]])
    one, other = 0, 6 + 2  # a sentence has one more boundary than it has words
    assert torch.allclose(sides.left[one + 2], sides.left[other + 2], atol=1e-6)
    assert torch.allclose(sides.right[one + 3], sides.right[other + 3], atol=1e-6)
    assert not torch.allclose(sides.left[one + 3], sides.left[other + 3], atol=1e-3)
    assert not torch.allclose(sides.right[one + 2], sides.right[other + 2], atol=1e-3)


def test_a_stopped_run_ends_as_an_unbroken_one(world, tmp_path, monkeypatch):
    """On a handful of images with one caption each."""
    train, dev = world.examples(24, captions=1), world.examples(3, captions=1)
    settings = world.settings.model_copy(update={"schedule": Schedule(epochs=2, batch=8)})

    def trained(name):
        run = Run(tmp_path / name, quiet=True)
        run.folder.mkdir(exist_ok=True)
        return train_careful(train, dev, world.vocabulary, settings=settings, run=run)

    def failing(task, batch, objective=ClozeTask.objective):
        if batch.epoch == 1:
            raise KeyboardInterrupt
        return objective(task, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "SAVE_EVERY", 0)
        patch.setattr(ClozeTask, "objective", failing)
        trained("stopped")
    stopped, unbroken = (trained(name).cloze.state_dict() for name in ("stopped", "unbroken"))
    assert all(torch.equal(stopped[name], unbroken[name]) for name in unbroken)


def test_going_on_from_an_editor_with_new_words_and_a_text_side(editor, world, tmp_path):
    train, dev = (world.examples(count, 3, animals=("lynx", "cat", "owl")) for count in (120, 30))
    vocabulary = world.vocabulary.grown(["lynx"])
    lexicon = Lexicon.build(vocabulary, world.embed, np.stack([image.pooled for image in train.features()]))
    run = Run(tmp_path, quiet=True)
    grown = train_careful(
        train,
        dev,
        vocabulary,
        settings=world.settings,
        run=run,
        lexicon=lexicon,
        start=editor,
    )
    (result,) = edited(grown, [world.image("red lynx roof")], ["A red cat sits on a roof."])
    assert result.caption == "A red lynx sits on a roof."
    assert grown.relations.same(*vocabulary.encode(["dog", "hound"]))  # neither is in the new captions
    with pytest.raises(CapmendError, match="text side"):
        ClozeChecker.load(tmp_path / "careful", vocabulary)
