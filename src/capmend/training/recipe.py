"""A recipe: every choice that training makes, read from TOML."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, model_validator

from capmend.decoding.beam import SearchSettings
from capmend.errors import CapmendError
from capmend.models.settings import DecoderSettings
from capmend.recall.settings import EVIDENCE, RecallSettings
from capmend.support.settings import Settings
from capmend.training.careful.stage import CarefulSettings
from capmend.training.matcher import MatcherSettings
from capmend.training.scaling import Size, scaled
from capmend.training.schedule import Schedule
from capmend.vision.checkpoint import DEFAULT_ENCODER

RECIPES = Path(__file__).with_name("recipes")
Role = Literal["captioner", "editnet", "dcnet"]
Tables = dict[str, Any]


class VisionSettings(Settings):
    encoder: str = DEFAULT_ENCODER
    grid: int = Field(3, ge=1, le=16)
    fast: bool = True
    # Each channel's deviation after standardising; 0 leaves features raw. Adam moves all weights about
    # equally far, so at 1 a wide feature vector swamps the cells at any rate that suits the other weights.
    spread: NonNegativeFloat = 0.1


class TextSettings(Settings):
    min_count: PositiveInt = 5
    max_words: PositiveInt = 18  # longer references are cut


class CrossEntropy(Schedule):
    sampling_step: NonNegativeFloat = 0.0  # scheduled sampling rises by this every `sampling_every` epochs
    sampling_every: PositiveInt = 5
    sampling_most: float = Field(0.25, ge=0, le=1)
    smoothing: float = Field(0.0, ge=0, lt=1)

    def sampling_at(self, epoch: int) -> float:
        return min(self.sampling_most, epoch // self.sampling_every * self.sampling_step)


class SelfCritical(Schedule):
    """`batch` counts sampled captions."""

    epochs: int = Field(0, ge=0)
    samples: PositiveInt = 5
    temperature: PositiveFloat = 1.0  # of the distribution that is sampled and improved
    baseline: Literal["mean", "greedy"] = "mean"
    recalled_reward: float | None = Field(None, ge=0, le=1)  # λ of Recall Eq. 25


class Copying(Schedule):
    """An editor writes out references that it is given as drafts. An epoch takes one of each image's."""

    epochs: int = Field(0, ge=0)
    noise: float = Field(0.1, ge=0, lt=1)  # the share of draft words that are dropped or swapped


class Reading(Schedule):
    """The captioner or DCNet reads the captions of `--text`. Without them the stage is skipped."""

    epochs: int = Field(0, ge=0)
    # The captioner learns this many of a line's captions, the most alike; 0 is all.
    typical: int = Field(0, ge=0)


class DecoderRecipe(Settings):
    """A decoder and its stages, in order. With no cross-entropy epochs, an editor is left out."""

    model: DecoderSettings
    reading: Reading = Reading()
    copying: Copying = Copying()
    cross_entropy: CrossEntropy = CrossEntropy()
    mse: Schedule = Schedule(epochs=0)
    self_critical: SelfCritical = SelfCritical()
    from_captioner: bool = False  # an editor starts from the tensors that it shares with the captioner

    @model_validator(mode="after")
    def _stages_fit_the_model(self) -> Self:
        if self.model.evidence not in (0, EVIDENCE):
            raise ValueError(f"model.evidence is 0 or {EVIDENCE}")
        if self.mse.epochs and not self.model.mse:
            raise ValueError("an mse stage needs model.mse = true")
        if self.copying.epochs and not self.model.edits:
            raise ValueError("only an editor has a copying stage")
        if self.reading.epochs and self.model.kind == "editnet":
            raise ValueError(
                "editnet has no reading stage; `from_captioner` gives it what the captioner read"
            )
        critical = self.self_critical
        if critical.epochs and critical.recalled_reward is not None and not self.model.slot:
            raise ValueError("the recalled-word reward needs model.slot = true")
        if critical.baseline == "mean" and critical.samples < 2:
            raise ValueError("the mean baseline needs at least 2 samples")
        return self


class DraftSettings(Settings):
    """Where an editor's training drafts come from. What the shares leave goes to `source`."""

    source: Literal["early", "crossfit", "captioner"] = "early"  # "early" is the halfway checkpoint
    folds: int = Field(2, ge=2)
    sampled: NonNegativeFloat = 0.0  # the share drawn at random from the same model
    recalled: NonNegativeFloat = 0.0  # a similar image's caption
    reference: NonNegativeFloat = 0.0  # one of the image's own captions; never under self-critical training
    unknown: float = Field(0.0, ge=0, lt=1)  # the share of draft words that are hidden, as names will be
    # An image's targets are this many references, those closest to its draft; 0 is all.
    closest: int = Field(0, ge=0)
    repairs: int = Field(0, ge=0)  # further pairs an image: a reference with planted faults, and it without
    faults: NonNegativeFloat = 1.0  # planted in each of those, on average
    # The share of images that also get another's caption to write over.
    swapped: float = Field(0.0, ge=0, le=1)
    guidance: NonNegativeFloat = 0.0  # the weight of the loss that aligns a pointer with the word it writes

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.sampled + self.recalled + self.reference > 1:
            raise ValueError("sampled, recalled and reference add up to more than 1")
        return self


class StorageSettings(Settings):
    compact: bool = False  # int8 weights
    keep_text: bool = False  # also store the training captions and file names, for explanations to show


class Recipe(Settings):
    seed: int = 0
    compile: bool = True  # on CUDA; it turns itself off where torch.compile fails
    trial: bool = False  # the report says that its scores mean nothing
    cpu_bfloat16: bool = False  # mixed precision on a CPU that has instructions for it, as on CUDA
    vision: VisionSettings = VisionSettings()
    text: TextSettings = TextSettings()
    recall: RecallSettings = RecallSettings()
    matcher: MatcherSettings = MatcherSettings()
    search: SearchSettings = SearchSettings()
    # Values for the dev split to choose from, the usual one first. What `search` sets is never tuned.
    tune: dict[Literal["length_penalty", "repeat_penalty"], list[NonNegativeFloat]] = Field({})
    captioner: DecoderRecipe
    drafts: DraftSettings = DraftSettings()
    editnet: DecoderRecipe | None = None
    dcnet: DecoderRecipe | None = None
    fusions: list[dict[Role, NonNegativeFloat]] = Field([{"editnet": 1, "dcnet": 1}], min_length=1)
    redraft: Literal["always", "if-better"] = "always"  # on dev; whether captioning edits its own drafts
    careful: CarefulSettings | None = None
    storage: StorageSettings = StorageSettings()

    @property
    def editors(self) -> dict[Role, DecoderRecipe]:
        both: dict[Role, DecoderRecipe | None] = {"editnet": self.editnet, "dcnet": self.dcnet}
        return {role: editor for role, editor in both.items() if editor and editor.cross_entropy.epochs}

    @property
    def decoders(self) -> dict[Role, DecoderRecipe]:
        return {"captioner": self.captioner, **self.editors}

    @property
    def reads(self) -> bool:
        return any(part.reading.epochs for part in self.decoders.values())

    @model_validator(mode="after")
    def _kinds_fit_their_roles(self) -> Self:
        if self.captioner.model.edits:
            raise ValueError("captioner.model.kind cannot be an editor")
        for role, editor in self.editors.items():
            if editor.model.kind != role:
                raise ValueError(f"{role}.model.kind must be {role!r}")
        return self


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name: str | Path, size: Size, *changes: Mapping[str, Any]) -> Recipe:
    """A named recipe or a file, with `changes` on top. Keys may be dotted, and `false` drops a table."""
    tables = _read(name, size, ())
    for change in changes:
        tables = merge(tables, change)
    dropped = {key: None for key in ("editnet", "dcnet", "careful") if tables.get(key) is False}
    try:
        recipe = Recipe.model_validate(tables | dropped)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        place = "".join(f"{part}." for part in first["loc"]).rstrip(".")
        raise CapmendError(f"recipe {name}: {place + ': ' if place else ''}{cause}") from None
    tune = {
        key: values for key, values in recipe.tune.items() if values and key not in tables.get("search", ())
    }
    return recipe.model_copy(update={"tune": tune})


def _read(name: str | Path, size: Size, children: tuple[Path, ...]) -> Tables:
    path = RECIPES / f"{name}.toml" if name in recipe_names() else Path(name)
    if not path.is_file():
        raise CapmendError(f"the recipe {name} is neither a file nor one of {', '.join(recipe_names())}")
    if path.resolve() in children:
        raise CapmendError(f"the recipe {name} is its own base")
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise CapmendError(f"recipe {name}: {error}") from None
    if name == "auto":
        return merge(tables, scaled(size))
    base = str(tables.pop("base", "auto"))
    if base == "none":
        return tables
    parent = base if base in recipe_names() else path.parent / base
    return merge(_read(parent, size, (*children, path.resolve())), tables)


def merge(base: Mapping[str, Any], change: Mapping[str, Any]) -> Tables:
    merged = dict(base)
    for dotted, value in change.items():
        key, _, rest = dotted.partition(".")
        if rest or isinstance(value, Mapping):
            inner = merged.get(key)
            value = merge(inner if isinstance(inner, Mapping) else {}, {rest: value} if rest else value)
        merged[key] = value
    return merged
