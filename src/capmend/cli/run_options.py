"""The options that `caption`, `check` and `edit` share, beyond those in `options`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from capmend.results import Rules


class EngineName(StrEnum):
    local = "local"
    ray = "ray"


Out = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        metavar="OUT",
        help="A .jsonl, .csv, .tsv, .json (COCO results) or .parquet file, or with --to a folder. "
        "Default: standard output.",
    ),
]
To = Annotated[
    str | None,
    typer.Option(
        "--to",
        metavar="FORMAT",
        help="The output's format: jsonl, csv, tsv, json, parquet, imagefolder, or the sidecars txt, "
        "caption and xmp, which go beside the images unless -o names a folder; embedded, into the images' "
        "own metadata; or source, back to wherever each caption was read: pages, JSON, CSV, sidecars.",
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing captions. `capmend undo` brings them back.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be written, and write nothing.")]

Ban = Annotated[
    list[str] | None,
    typer.Option(
        "--ban",
        metavar="WORDS",
        help="Never write these, or their inflections. Separate with commas, or repeat.",
    ),
]
Require = Annotated[
    list[str] | None,
    typer.Option("--require", metavar="WORDS", help="Always write these. Separate with commas, or repeat."),
]
Prefix = Annotated[str, typer.Option("--prefix", metavar="TEXT", help="Start each caption with this.")]
MaxChars = Annotated[
    int | None, typer.Option("--max-chars", metavar="N", min=1, help="The longest caption, in characters.")
]
Neutral = Annotated[bool, typer.Option("--neutral", help="Speak of people without their gender.")]
NBest = Annotated[
    int, typer.Option("--n-best", metavar="N", min=1, max=100, help="Also give the N best, with scores.")
]
Beam = Annotated[
    int | None,
    typer.Option("--beam", metavar="N", min=1, max=100, help="The search's width. Default: the model's."),
]

Models = Annotated[
    list[Path] | None,
    typer.Option(
        "--model",
        metavar="DIR",
        help="A model folder; repeat it for an ensemble. Default: the starter model.",
    ),
]
Encoder = Annotated[
    str | None, typer.Option("--encoder", metavar="DIR", help="A local copy of the model's image encoder.")
]
Exact = Annotated[
    bool, typer.Option("--exact", help="Run the pretrained models in full precision, which is slower.")
]
Vlm = Annotated[
    str | None,
    typer.Option(
        "--vlm",
        metavar="ID|DIR|URL",
        help="The vision-language model that checks and drafts: a Hugging Face id, a folder, or an "
        "OpenAI-compatible server. Default: SmolVLM-500M-Instruct.",
    ),
]
Quick = Annotated[
    bool,
    typer.Option("--quick", help="Use no vision-language model: much faster, and right less often."),
]
Engine = Annotated[
    EngineName,
    typer.Option(
        "--engine",
        case_sensitive=False,
        help="ray runs on the cluster at RAY_ADDRESS, or else on several processes here.",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        "--workers", metavar="N", min=1, help="Ray's workers. Default: one a GPU, or one for four cores."
    ),
]


def house_rules(
    ban: list[str] | None, require: list[str] | None, prefix: str, max_chars: int | None, neutral: bool
) -> "Rules | None":
    from capmend.results import Rules

    rules = Rules(
        banned=_words(ban), required=_words(require), prefix=prefix, max_chars=max_chars, neutral=neutral
    )
    return None if rules == Rules() else rules


def _words(values: list[str] | None) -> tuple[str, ...]:
    words = (word.strip() for value in values or () for word in value.split(","))
    return tuple(dict.fromkeys(filter(None, words)))
