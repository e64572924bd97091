"""Train a table's rows, and write the table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats import ReadOptions
from capmend.metrics import Evaluation
from capmend.metrics.significance import compare
from capmend.storage.model_folder import fuse
from capmend.support.files import write_text
from capmend.text.english import DANGLING
from capmend.training.collection import encode, encode_splits, read_items
from capmend.training.control import swapped
from capmend.training.examples import Examples
from capmend.training.experiments.tables import ON_DEV, TABLES, Experiment
from capmend.training.recipe import load_recipe
from capmend.training.run import Run
from capmend.training.scaling import Size
from capmend.training.split import TrainingSplit
from capmend.training.text_corpus import TextCorpus
from capmend.training.train import open_extractor
from capmend.training.trainer import Trainer

HEADER = (
    "Row",
    "BLEU-4",
    "ROUGE-L",
    "CIDEr",
    "Dangling",
    "Against",
    "CIDEr gain (95% interval)",
    "Paper's gain",
)


def run_tables(
    names: Sequence[str],
    dataset: Path,
    options: ReadOptions,
    folder: Path,
    run: Run,
    *,
    recipe: str,
    settings: Mapping[str, Any],
    features: Path | None,
    text: Path | None = None,
) -> str:
    """The tables as Markdown. Each is rewritten in `folder` after every row; rows share their stages."""
    if unknown := [name for name in names if name not in TABLES]:
        raise CapmendError(f"there is no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    corpus = None if text is None else TextCorpus(text)
    extractor = open_extractor(load_recipe(recipe, Size(), settings), features, run)
    items, _ = read_items([dataset], options, run)
    test = encode_splits([item for item in items if item.split == "test"], extractor, run)[0]["test"]
    if not test and not set(names) <= set(ON_DEV):
        raise CapmendError(f"{dataset} has no test split to report on")
    collection = encode(items, extractor, run)
    size = Size.of(collection.train.tokens)
    texts = []
    for name in names:
        held_out = collection.dev if name in ON_DEV else Examples(extractor.store, test)
        title = f"{name}, on {len(held_out)} {'dev' if name in ON_DEV else 'test'} images, ×100"
        done: dict[str, tuple[Experiment, Evaluation]] = {}
        drafts: list[list[int]] = []
        lines = [title, "", _cells(HEADER), _cells(["---"] * len(HEADER))]
        for row in TABLES[name]:
            run.say(f"\n{name}: {row.name}")
            changed = load_recipe(recipe, size, settings, row.changes)
            trainer = Trainer(changed, collection, extractor.encoder, run, text=corpus)
            split = trainer.split(held_out)
            written = _write(trainer, row, split, drafts)
            drafts = drafts if row.editors else written
            done[row.name] = row, split.evaluate(written)
            captions = list(map(trainer.vocabulary.decode, written))
            dangling = sum(words[-1] in DANGLING for words in captions if words) / len(captions)
            lines.append(_line(row, dangling, done))
            if run.main:
                write_text(folder / f"{name}.md", "\n".join(lines) + "\n")
        texts.append("\n".join(lines))
    return "\n\n".join(texts)


def _write(
    trainer: Trainer, row: Experiment, split: TrainingSplit, drafts: list[list[int]]
) -> list[list[int]]:
    if not row.editors:
        return split.write(trainer.captioner, trainer.recipe.search)
    editors = {str(role): trainer.editor(role) for role in trainer.recipe.editors if role in row.editors}
    given = swapped(drafts) if row.swapped else drafts
    return split.write(fuse(editors, dict.fromkeys(editors, 1.0)), trainer.recipe.search, given)


def _line(row: Experiment, dangling: float, done: Mapping[str, tuple[Experiment, Evaluation]]) -> str:
    evaluation = done[row.name][1]
    scores = [f"{100 * evaluation.corpus[key]:.1f}" for key in ("Bleu_4", "ROUGE_L", "CIDEr")]
    gains = ["", "", ""]
    if row.against:
        other, baseline = done[row.against]
        gain = compare(evaluation, baseline)["CIDEr"]
        gains = [
            other.name,
            f"{100 * gain.difference:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})",
            f"{row.paper - other.paper:+.1f}" if row.paper and other.paper else "",
        ]
    return _cells([row.name, *scores, f"{dangling:.1%}", *gains])


def _cells(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
