"""`capmend score`."""

import gc
import json
import re
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capmend.cli.options import CaptionColumn, Exclude, Format, ImageColumn, Rows, Split
from capmend.errors import CapmendError
from capmend.support.messages import plural, warn

if TYPE_CHECKING:
    from capmend.formats import Dataset, Row
    from capmend.metrics.scoring import Report, Scores

_DIAGNOSTICS = {
    "length": ("Words in a caption", "{:.1f}"),
    "distinct_words": ("Distinct words", "{:,}"),
    "distinct_captions": ("Distinct captions", "{:.1%}"),
    "copied": ("Copied from training", "{:.1%}"),
    "repetition": ("Repeat themselves", "{:.1%}"),
    "dangling": ("Dangling ends", "{:.1%}"),
    "empty": ("Empty", "{:.1%}"),
}


def score(
    results: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESULTS...", help="One caption for each image. Several are compared with the first."
        ),
    ],
    references: Annotated[
        Path, typer.Argument(metavar="REFERENCES", help="A caption file, or a data set's folder.")
    ],
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print one object, on coco-caption's scale (the papers' 120.0 is 1.2)."),
    ] = False,
    split: Split = None,
    intervals: Annotated[
        bool,
        typer.Option("--intervals", help="Add 95% bootstrap intervals. Several RESULTS always get them."),
    ] = False,
    per_image: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each image's scores: .jsonl, .csv, .tsv or .json."),
    ] = None,
    frequencies: Annotated[
        Path | None,
        typer.Option(
            metavar="CAPTIONS", help="Weigh CIDEr's n-grams by these, not by the references scored."
        ),
    ] = None,
    training: Annotated[
        Path | None, typer.Option(metavar="CAPTIONS", help="Count the results that copy a training caption.")
    ] = None,
    meteor: Annotated[
        bool, typer.Option("--meteor", help="Add METEOR. Needs Java and capmend[java].")
    ] = False,
    spice: Annotated[
        bool, typer.Option("--spice", help="Add SPICE. Needs Java 8 to 14, capmend[java] and --corenlp.")
    ] = False,
    corenlp: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Stanford CoreNLP 3.6.0. Default: $CAPMEND_CORENLP.")
    ] = None,
    format: Format = None,
    image_column: ImageColumn = None,
    caption_column: CaptionColumn = None,
    rows: Rows = None,
    exclude: Exclude = None,
    ref_format: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --format, for REFERENCES.")
    ] = None,
    ref_image_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --image-column, for REFERENCES.")
    ] = None,
    ref_caption_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --caption-column, for REFERENCES.")
    ] = None,
    ref_rows: Annotated[str | None, typer.Option(metavar="PATH", help="As --rows, for REFERENCES.")] = None,
) -> None:
    """Score captions as coco-caption does: BLEU, ROUGE-L and CIDEr-D."""
    from capmend.formats import ReadOptions, read_captions
    from capmend.metrics.scoring import score_systems

    if per_image:
        _check_per_image(per_image, [*results, references, *filter(None, [frequencies, training])])
    # Scoring makes a list for every caption and no cycles, and looking for some takes a tenth of the time.
    gc.freeze()
    gc.set_threshold(1_000_000)

    reading = partial(ReadOptions, None, find_images=False, exclude=tuple(exclude or ()))
    options = reading(format, image_column, caption_column, rows=rows)
    ref_options = reading(ref_format, ref_image_column, ref_caption_column, rows=ref_rows)
    systems = [read_captions(path, options) for path in results]
    try:
        truth = read_captions(references, ref_options)
    except CapmendError as error:
        raise CapmendError(re.sub(r" --(?=format|rows|\w+-column)", " --ref-", str(error))) from error

    def corpus(path: Path | None) -> "Dataset | None":
        if path is None:
            return None
        return truth if path == references else read_captions(path, ReadOptions(find_images=False))

    report = score_systems(
        systems,
        truth,
        split=split,
        frequencies=corpus(frequencies),
        training=corpus(training),
        meteor=meteor,
        spice=spice,
        corenlp=corenlp,
    )
    names = [path.name for path in results]
    if len(set(names)) < len(names):
        names = list(map(str, results))
    warn(*(f"capmend: {line}" for line in dict.fromkeys(report.problems + report.notes)))
    intervals = intervals or len(results) > 1
    print(json.dumps(_object(report, names, intervals)) if as_json else _table(report, names, intervals))
    if per_image:
        from capmend.formats import Destination
        from capmend.formats.writing import write_captions

        write_captions(_per_image_rows(report, names), Destination(per_image))
    if report.problems:
        raise typer.Exit(3)


def _check_per_image(path: Path, inputs: list[Path]) -> None:
    if path.suffix.lower() not in (".jsonl", ".csv", ".tsv", ".json"):
        raise CapmendError(f"--per-image {path}: the name must end in .jsonl, .csv, .tsv or .json")
    if path.resolve() in map(Path.resolve, inputs):
        raise CapmendError(f"--per-image {path} is one of the inputs: choose another name")


def _object(report: "Report", names: list[str], intervals: bool) -> dict[str, Any]:
    first = report.systems[0]

    def fields(scores: "Scores") -> dict[str, Any]:
        result: dict[str, Any] = {**scores, "diagnostics": scores.diagnostics}
        if intervals:
            result["intervals"] = scores.intervals()
        if scores is not first:
            result["versus_first"] = {key: asdict(test) for key, test in scores.compare(first).items()}
        return result

    shared = {"images": len(first.images), "reference_images": report.available, "signature": first.signature}
    if len(names) == 1:
        return fields(first) | shared
    return {
        "results": [{"name": name, **fields(one)} for name, one in zip(names, report.systems, strict=True)]
    } | shared


def _table(report: "Report", names: list[str], intervals: bool) -> str:
    first = report.systems[0]
    columns = [["", *map(_title, first), "", *(_DIAGNOSTICS[key][0] for key in first.diagnostics)]]
    for name, scores in zip(names, report.systems, strict=True):
        bounds = scores.intervals() if intervals else {}
        cells = [f"{100 * value:5.1f}{_bounds(bounds.get(key), '.1f')}" for key, value in scores.items()]
        diagnostics = [
            _DIAGNOSTICS[key][1].format(value).rjust(5) for key, value in scores.diagnostics.items()
        ]
        columns.append([name, *cells, "", *diagnostics])
    blocks = [f"Scores x100 on {plural(len(first.images), 'image')}"]
    blocks[0] += ", with 95% bootstrap intervals" * intervals
    blocks.append(_aligned(columns))

    if len(names) > 1:
        tests = [scores.compare(first) for scores in report.systems[1:]]
        columns = [["", *map(_title, tests[0])]]
        for name, by_key in zip(names[1:], tests, strict=True):
            cells = [
                f"{100 * test.difference:+5.1f}{_bounds((test.low, test.high), '+.1f')}  p={test.p:.3f}"
                for test in by_key.values()
            ]
            columns.append([name, *cells])
        blocks += [f"Difference from {names[0]}, by paired bootstrap", _aligned(columns)]
    return "\n\n".join([*blocks, f"Signature: {first.signature}"])


def _title(key: str) -> str:
    return key.replace("Bleu", "BLEU").replace("_", "-")


def _bounds(bounds: tuple[float, float] | None, spec: str) -> str:
    return f" ({100 * bounds[0]:{spec}} to {100 * bounds[1]:{spec}})" if bounds else ""


def _aligned(columns: list[list[str]]) -> str:
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("   ".join(row).rstrip() for row in zip(*padded, strict=True))


def _per_image_rows(report: "Report", names: list[str]) -> list["Row"]:
    rows = []
    for name, scores, captions in zip(names, report.systems, report.captions, strict=True):
        source = {"results": name} if len(names) > 1 else {}
        for place, row in enumerate(captions):
            values = {key: float(column[place]) for key, column in scores.per_image.items()}
            rows.append(replace(row, extra=source | values))
    return rows
