"""The groups of options that `caption`, `check` and `edit` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from typer import BadParameter, Option

from capmend import pipeline
from capmend.cli import options
from capmend.errors import CapmendError
from capmend.results import Rules

if TYPE_CHECKING:
    from capmend.formats import Destination, ReadOptions


@dataclass(frozen=True)
class Writing:
    heading: ClassVar[str] = "Where the results go"

    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .jsonl, .csv, .tsv, .json (COCO results) or .parquet file, or with --to a folder. "
            "Default: standard output.",
        ),
    ] = None
    to: Annotated[
        str | None,
        Option(
            metavar="FORMAT",
            help="The tables are jsonl, csv, tsv, json and parquet. `caption` and `edit` also take source "
            "(wherever each caption was read), embedded (the image's own metadata), imagefolder, and the "
            "sidecars txt, caption and xmp, which go beside the images unless -o names a folder.",
        ),
    ] = None
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace what is there. `capmend undo` brings it back.")
    ] = False
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be written, and write nothing.")] = (
        False
    )

    def destination(self, xmp_name: str | None = None) -> "Destination":
        from capmend.formats import Destination

        return Destination(self.output, self.to, self.overwrite, self.dry_run, xmp_name)


@dataclass(frozen=True)
class Reading:
    heading: ClassVar[str] = "What is read"

    images: options.Images = None
    exclude: options.Exclude = None
    split: options.Split = None
    format: options.Format = None
    image_column: options.ImageColumn = None
    caption_column: options.CaptionColumn = None
    rows: options.Rows = None

    def read_options(self, find_images: bool = True) -> "ReadOptions":
        from capmend.formats import ReadOptions

        columns = self.image_column, self.caption_column
        return ReadOptions(
            self.images, self.format, *columns, find_images, self.rows, tuple(self.exclude or ())
        )


@dataclass(frozen=True)
class HouseRules:
    heading: ClassVar[str] = "House rules"

    ban: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="Never write these words in any form. Separate them with commas."),
    ] = None
    require: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Always write these words. Separate them with commas.")
    ] = None
    prefix: Annotated[str, Option(metavar="TEXT", help="Start each caption with this.")] = ""
    max_chars: Annotated[
        int | None, Option(metavar="N", min=1, help="Keep each caption within N characters.")
    ] = None
    neutral: Annotated[bool, Option("--neutral", help="Speak of people without their gender.")] = False

    def rules(self) -> Rules | None:
        rules = Rules(
            banned=_words(self.ban),
            required=_words(self.require),
            prefix=self.prefix,
            max_chars=self.max_chars,
            neutral=self.neutral,
        )
        return None if rules == Rules() else rules


def _words(values: list[str] | None) -> tuple[str, ...]:
    words = (word.strip() for value in values or () for word in value.split(","))
    return tuple(dict.fromkeys(filter(None, words)))


@dataclass(frozen=True)
class Search:
    heading: ClassVar[str] = "The trained captioner's search"

    n_best: Annotated[
        int, Option(metavar="N", min=1, max=100, help="Also give the N best captions, with their scores.")
    ] = 1
    beam: Annotated[
        int | None, Option(metavar="N", min=1, max=100, help="The beam width. Default: the model's.")
    ] = None


Encoder = Annotated[str | None, Option(metavar="DIR", help="A local copy of the model's image encoder.")]
Vlm = Annotated[
    str | None,
    Option(
        metavar="ID|DIR|URL",
        help="The vision-language model that checks and drafts: a Hugging Face id, a folder, or an "
        "OpenAI-compatible server. Default: SmolVLM-500M-Instruct.",
    ),
]
Quick = Annotated[
    bool, Option("--quick", help="Use no vision-language model. This is much faster, and right less often.")
]


@dataclass(frozen=True)
class Loader:
    """The arguments of `capmend.load`. Each worker calls it for itself."""

    heading: ClassVar[str] = "Models"

    models: Annotated[
        list[Path] | None,
        Option(
            "--model",
            metavar="DIR",
            help="A model folder; repeat it for an ensemble. Default: the starter model.",
        ),
    ] = None
    device: options.Device = "auto"
    encoder: Encoder = None
    exact: Annotated[
        bool, Option("--exact", help="Run the pretrained models in full precision, which is slower.")
    ] = False
    features: options.Features = None
    vlm: Vlm = None
    quick: Quick = False

    def __post_init__(self) -> None:
        models = [("--model", folder) for folder in self.models or () if folder != Path("starter")]
        for option, folder in (*models, ("--features", self.features)):
            if folder and not folder.is_dir():
                raise CapmendError(f"{option} {folder}: no such folder")

    def __call__(self) -> Any:
        arguments = vars(self).copy()
        return pipeline.load(arguments.pop("models"), **arguments)


@dataclass(frozen=True)
class Scaling:
    heading: ClassVar[str] = "Many processes"

    engine: Annotated[
        Literal["local", "ray"],
        Option(
            case_sensitive=False,
            help="ray runs on the cluster at RAY_ADDRESS, or else on several processes here.",
        ),
    ] = "local"
    workers: Annotated[
        int | None,
        Option(
            metavar="N", min=1, help="Ray's workers. Default: one for each GPU, or one for every four cores."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.workers and not self.on_ray:
            raise BadParameter("it needs --engine ray", param_hint="--workers")

    @property
    def on_ray(self) -> bool:
        return self.engine == "ray"
