"""`capmend inspect`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from capmend.cli.groups import grouped
from capmend.cli.options import Device
from capmend.cli.run_options import Reading
from capmend.support.messages import visible

_SHOWN = 20  # names in each list


@grouped
def inspect(
    dataset: Annotated[Path | None, typer.Argument(help="A caption file, page, photo or folder.")] = None,
    *,
    quick: Annotated[
        bool, typer.Option("--quick", help="Don't open the images, which finds broken and duplicate ones.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, with every name.")] = False,
    vlm: Annotated[
        str | None, typer.Option(metavar="ID|DIR|URL", help="Test this vision-language model instead.")
    ] = None,
    device: Device = "auto",
    reading: Reading,
) -> None:
    """Say what a data set holds, and what is missing, broken, duplicated or leaks between splits."""
    if vlm and not dataset:
        return _compare(vlm, device, as_json)
    if vlm or not dataset:
        raise typer.BadParameter("give either a data set or --vlm")
    from capmend.formats import read_captions
    from capmend.pipeline import inspection

    read = read_captions(dataset, reading.read_options()).select(reading.split)
    found = inspection.inspect(read, open_images=not quick, progress=True)
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        print(*map(visible, _lines(found)), sep="\n")


def _compare(vlm: str, device: str, as_json: bool) -> None:
    from capmend.pipeline.rating import DEFAULT_VLM, rate

    given, default = rate(vlm, device), rate(DEFAULT_VLM, device)
    if as_json:
        return print(json.dumps({"vlm": given, "default": default}, indent=1))
    print(f"{'On drawn pictures':<20}{'--vlm':>8}{'default':>9}")
    for label in given:
        form = ".1f" if label.startswith("seconds") else ".0%"
        print(f"{label.replace('_', ' ').capitalize():<20}{given[label]:>8{form}}{default[label]:>9{form}}")
    print("The first five rows are shares of right answers, where guessing gives 50%.")


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"Format: {found['format']}"
    yield from _some(found["notes"])
    yield f"Images: {found['images']}"
    yield f"Captions: {found['captions']}"
    for label, spread in (
        ("Captions an image", found["captions_per_image"]),
        ("Caption length in words", found["caption_words"]),
    ):
        if spread:
            yield f"{label}: " + ", ".join(f"{name} {value}" for name, value in spread.items())
    if found["other_columns"]:
        yield f"Other columns: {', '.join(found['other_columns'])}"
    if list(found["splits"]) == ["none"]:
        yield "Splits: none"
    else:
        yield "Splits:"
        for split, counts in found["splits"].items():
            yield f"  {split:<5} {counts['images']:>7} images {counts['captions']:>8} captions"

    findings = {
        "Problems in the caption files": found["problems"],
        "Missing images": found["missing_images"],
        "Images without captions": found["without_captions"],
        "Images with the same caption twice": found["repeated_captions"],
    }
    if found["images_opened"]:
        findings["Broken images"] = [f"{name}: {cause}" for name, cause in found["broken_images"].items()]
        if found["flawed_images"]:
            findings["Flawed images, read all the same"] = [
                f"{name}: {flaw}" for name, flaw in found["flawed_images"].items()
            ]
        findings["Duplicate images"] = [" = ".join(names) for names in found["duplicates"]]
    findings["Images that leak between splits"] = [
        " = ".join(f"{', '.join(names)} ({split})" for split, names in leak.items())
        for leak in found["leaks"]
    ]
    for label, lines in findings.items():
        yield f"{label}: {len(lines)}"
        yield from _some(lines)
    if found["images"] and len(found["missing_images"]) == found["images"]:
        yield "No image was found. Name their folder with --images."


def _some(lines: list[str]) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:_SHOWN])
    if len(lines) > _SHOWN:
        yield f"  and {len(lines) - _SHOWN} more, which --json lists"
