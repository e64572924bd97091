"""`capmend train`: from images and captions to a model folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from capmend.checking.cloze.checker import ClozeChecker
from capmend.errors import CapmendError
from capmend.formats import ReadOptions
from capmend.results import Trained
from capmend.storage.model_folder import MANIFEST, TrainedModel, model_folder
from capmend.support.files import AnyPath
from capmend.support.machine import pick_device
from capmend.training.careful.stage import train_careful
from capmend.training.collection import encode, read_items
from capmend.training.drafts import GivenDrafts
from capmend.training.output_folder import check_output, locked, recorded_recipe, start_folder
from capmend.training.recipe import Recipe, load_recipe, recipe_names
from capmend.training.report import report
from capmend.training.run import Run, process_group
from capmend.training.scaling import Size
from capmend.training.text_corpus import TextCorpus
from capmend.training.trainer import Trainer, digest
from capmend.vision.encoder import Encoder
from capmend.vision.extractor import FeatureExtractor
from capmend.vision.imported import ImportedFeatures
from capmend.vision.store import FeatureStore


def train(
    dataset: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    images: AnyPath | None = None,
    recipe: AnyPath = "auto",
    settings: Mapping[str, Any] | None = None,
    start: AnyPath | None = None,
    drafts: AnyPath | None = None,
    text: AnyPath | None = None,
    features: AnyPath | None = None,
    format: str | None = None,
    image_column: str | None = None,
    caption_column: str | None = None,
    device: str = "auto",
    overwrite: bool = False,
    quiet: bool = False,
) -> Trained:
    """Train a model on one or more data sets, into the folder `output`. Calling it again goes on.

    `settings` changes the recipe, as in `{"captioner.model.kind": "aoanet"}`. `start` is a model to start
    from, `drafts` a caption file for the editors to learn on, `text` a file or folder of captions without
    images to learn from too, and `features` a store of imported features.
    """
    paths = [Path(path) for path in ([dataset] if isinstance(dataset, str | PathLike) else dataset)]
    folder = Path(output)
    check_output(folder)
    options = ReadOptions(
        None if images is None else Path(images), format, image_column, caption_column, features is None
    )
    run = Run(folder / "run", pick_device(device), quiet=quiet)
    with process_group(run.device):
        parent = start_folder(run, start)
        trainer = prepare(paths, options, str(recipe), settings or {}, run, parent, drafts, features, text)
        command = None
        if recipe in recipe_names():
            command = digest(recipe, repr(settings or {}), trainer.collection.train.captions, str(start))
        if not overwrite:
            trainer.recipe = recorded_recipe(run, command, trainer.recipe)
        with locked(folder, trainer, command, parent, overwrite):
            model = trainer.model
            careful = _careful(trainer, parent)
            if run.main:
                storage = trainer.recipe.storage
                (folder / MANIFEST).unlink(missing_ok=True)
                if careful:
                    careful.save(folder / "careful", compact=storage.compact)
                model.save(folder, compact=storage.compact, keep_text=storage.keep_text)
            scores = run.agree(report(trainer, folder) if run.main else {})
    return Trained(folder=folder, scores=scores, problems=tuple(trainer.collection.problems))


def prepare(
    paths: Sequence[Path],
    options: ReadOptions,
    recipe: str,
    settings: Mapping[str, Any],
    run: Run,
    start: AnyPath | None = None,
    drafts: AnyPath | None = None,
    features: AnyPath | None = None,
    text: AnyPath | None = None,
    *,
    test: bool = False,
) -> Trainer:
    """Check every input, encode the images, and fit the recipe to the data."""
    parent = None if start is None else TrainedModel.load(model_folder(Path(start)))
    changes = [_inherited(parent) if parent else {}, settings]
    first = load_recipe(recipe, Size(), *changes)
    items, problems = read_items(paths, options, run)
    given = None if drafts is None else GivenDrafts(Path(drafts))
    if given and not any(
        given.find(item.file_name, item.image_id) for item in items if item.split == "train"
    ):
        raise CapmendError(f"{drafts} has no draft for any training image")
    if text is not None and not first.reads:
        raise CapmendError(f"the recipe {recipe} has no reading stage, so nothing would read {text}")
    corpus = None if text is None else TextCorpus(Path(text))
    extractor = _extractor(first, features, run)
    _ = extractor.encoder  # if it lacks a file, that is said before any training
    if parent:
        parent.manifest.fingerprint.require(extractor.store.fingerprint)
    collection = encode(items, extractor, run, test=test)
    collection = replace(collection, problems=problems + collection.problems)
    size = replace(Size.of(collection.train.tokens), warm=parent is not None)
    run.say(f"{size.images} training images with {size.captions} captions, and {len(collection.dev)} for dev")
    fitted = load_recipe(recipe, size, *changes)
    return Trainer(fitted, collection, extractor.encoder, run, parent=parent, given=given, text=corpus)


def _extractor(recipe: Recipe, features: AnyPath | None, run: Run) -> FeatureExtractor | ImportedFeatures:
    if features is not None:
        return ImportedFeatures(FeatureStore(Path(features)))
    vision = recipe.vision
    encoder = Encoder(vision.encoder, grid=vision.grid, fast=vision.fast, device=str(run.device))
    return FeatureExtractor(encoder)


def _inherited(parent: TrainedModel) -> dict[str, Any]:
    """A model that starts from another sees as it does, and has its sizes. An editor may gain a pointer."""
    manifest = parent.manifest
    sizes = {
        f"{role}.model": settings.model_dump(exclude=None if settings.pointer else {"pointer"})
        for role, settings in manifest.decoders.items()
    }
    seeing = {"vision.encoder": manifest.fingerprint.encoder, "vision.grid": manifest.fingerprint.grid}
    return sizes if manifest.fingerprint.imported else sizes | seeing


def _careful(trainer: Trainer, start: AnyPath | None) -> ClozeChecker | None:
    settings, parent, collection = trainer.recipe.careful, trainer.parent, trainer.collection
    if settings is None:
        return None
    lexicon = trainer.recaller.lexicon
    earlier = None
    if start is not None and parent and parent.manifest.careful:
        folder = model_folder(Path(start)) / "careful"
        earlier = ClozeChecker.load(folder, parent.vocabulary, lexicon=parent.recaller.lexicon)
    run = trainer.stage("careful", settings, str(bool(lexicon)))
    return train_careful(
        collection.train,
        collection.dev,
        trainer.vocabulary,
        settings=settings,
        run=run,
        lexicon=lexicon,
        start=earlier,
    )
