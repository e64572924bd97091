"""Finding the rows in a JSON document, wherever they lie."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from capmend.errors import CapmendError
from capmend.formats.columns import all_keys, caption_columns, cells, from_records, image_columns
from capmend.formats.discovery import is_image, names_an_image
from capmend.formats.limits import read_json
from capmend.formats.places import Place
from capmend.formats.records import Dataset, ReadOptions, split_name
from capmend.formats.tables import coco, conversations, jsonl, karpathy
from capmend.formats.tables.json_paths import Trail, select
from capmend.formats.tables.json_text import JsonFile, JsonKey

_SAMPLE = 100  # entries that show whether a list holds rows
_DEEPEST = 4  # keys above rows that are found unasked


def read(path: Path, options: ReadOptions) -> Dataset:
    try:
        document = read_json(path)
    except CapmendError as error:
        if isinstance(error.__cause__, json.JSONDecodeError) and error.__cause__.msg == "Extra data":
            return jsonl.read(path, options)
        raise
    if not isinstance(document, list | dict):
        raise CapmendError(f"{path} holds no captions")
    if options.rows:
        if not (found := select(document, options.rows)):
            raise CapmendError(f"{path} has nothing at --rows {options.rows}")
        return _read_rows(path, found, options)
    try:
        if isinstance(document, dict) and (dataset := _read_known(path, document, options)):
            return dataset
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else "an entry has the wrong type"
        raise CapmendError(
            f"{path} is not laid out as COCO or Karpathy JSON: {cause}; say where its rows are with --rows"
        ) from error
    return _read_rows(path, _nested_rows(path, document, options) or [((), document)], options)


def _read_known(path: Path, document: dict[str, Any], options: ReadOptions) -> Dataset | None:
    images, annotations = document.get("images"), document.get("annotations")
    first = images[0] if isinstance(images, list) and images and isinstance(images[0], dict) else {}
    if options.format == "karpathy" or (options.format != "coco" and "sentences" in first):
        return karpathy.read(path, document)
    if options.format != "coco" and not images and _are_rows(annotations, options):
        named = options.image_column or options.caption_column
        if named or "image_id" not in document["annotations"][0]:  # rows that merely have COCO's key
            return None
    if (
        options.format == "coco"
        or "annotations" in document
        or ("id" in first and not _are_rows(images, options))
    ):
        return coco.read_annotations(path, document)
    return (
        _read_rows(path, [(("images",), images)], options)
        if first and not _is_row(document, options)
        else None
    )


def _nested_rows(path: Path, document: Any, options: ReadOptions) -> list[tuple[Trail, Any]]:
    def search(value: Any, trail: Trail) -> Iterator[tuple[Trail, Any]]:
        if _are_rows(value, options) or _is_keyed_by_image(value, options, sure=bool(trail)):
            yield trail, value
        elif (
            isinstance(value, dict)
            and len(trail) < _DEEPEST
            and not (_is_row(value, options) and _names_its_image(value, options))
        ):
            for key, inner in value.items():
                yield from search(inner, (*trail, key))

    found = list(search(document, ()))
    if len(found) > 1 and not all(split_name(trail[-1]) for trail, _ in found):
        choices = " or ".join(".".join(map(str, trail)) for trail, _ in found[:_DEEPEST])
        raise CapmendError(f"{path}: the rows could be {choices}; name them with --rows")
    return found


def _are_rows(value: Any, options: ReadOptions) -> bool:
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    sample = [entry for entry in value[:_SAMPLE] if isinstance(entry, dict)]
    return _is_row(dict.fromkeys(all_keys(sample)), options) or conversations.recognise(sample, options)


def _is_row(record: dict[str, Any], options: ReadOptions) -> bool:
    """An object that is one row itself, and not a title above the rows."""
    images, captions = image_columns(list(record), options), caption_columns(list(record), options)
    return bool(images and captions) and not any(
        _are_rows(value, options) for key, value in record.items() if key not in captions
    )


def _names_its_image(record: dict[str, Any], options: ReadOptions) -> bool:
    names = (name for column in image_columns(list(record), options) for _, name in cells(record, column))
    return any(names_an_image(str(name)) for name in names)


def _is_keyed_by_image(value: Any, options: ReadOptions, *, sure: bool = False) -> bool:
    """`{"a.jpg": "A cat."}`, or kohya's `{"a": {"caption": "A cat."}}`.

    Unless it has to be `sure`, `{"a": "A cat."}` counts too.
    """
    if not isinstance(value, dict) or not value:
        return False
    if any(map(is_image, value)) or all(map(str.isdigit, value)):
        return True
    if all(isinstance(entry, dict) for entry in value.values()):
        inner = (one for entry in value.values() for one in entry.values())
        names = all_keys(value.values())
        return bool(caption_columns(names, options)) and not any(_are_rows(one, options) for one in inner)
    texts = [text for entry in value.values() for text in (entry if isinstance(entry, list) else [entry])]
    is_prose = all(isinstance(text, str) and " " in text.strip() for text in texts)
    return not sure and bool(texts) and is_prose and not caption_columns(list(value), options)


def _read_rows(path: Path, found: Sequence[tuple[Trail, Any]], options: ReadOptions) -> Dataset:
    trails: list[Trail] = []
    records: list[Any] = []
    keyed = set()  # the numbers of the rows whose key is their image
    bare = set()  # and of those whose value is their caption
    for trail, value in found:
        start = len(records)
        if isinstance(value, list):
            trails += [(*trail, index) for index in range(len(value))]
            records += value
        elif _is_keyed_by_image(value, options):
            for key, entry in value.items():
                record = entry if isinstance(entry, dict) else {"caption": entry}
                trails.append((*trail, key))
                if is_image(key) or not (_names_its_image(record, options) or options.image_column):
                    record = record | {"file_name": key}
                    keyed.add(len(trails))
                bare.update([] if isinstance(entry, dict) else [len(trails)])
                records.append(record)
        else:
            trails.append(trail)
            records.append(value)
        if trail and split_name(trail[-1]):
            records[start:] = [
                {"split": trail[-1]} | one if isinstance(one, dict) else one for one in records[start:]
            ]

    def placer(number: int, inner: Trail, caption: str | None, image: tuple[Trail, Any]) -> tuple[Place, ...]:
        trail = trails[number - 1]
        witness = None if number in keyed else (trail + image[0], str(image[1]))
        return (Place(path, "table", JsonFile, JsonKey(trail + inner[number in bare :], witness), [caption]),)

    numbered = list(enumerate(records, 1))
    if conversations.recognise(records, options):
        return conversations.read(path, "entry", numbered, options, placer)
    dataset = from_records(path, "json", "entry", numbered, options, placer)
    if not keyed and dataset.rows and dataset.rows[0].image_id is not None:
        dataset.format = "coco-results"
    return dataset
