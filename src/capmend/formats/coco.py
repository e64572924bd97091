"""COCO's caption annotations, and its list of results."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats import jsonl
from capmend.formats.columns import Record, from_records
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.records import Dataset, ReadOptions, Row


def read_annotations(path: Path, document: dict[str, Any]) -> Dataset:
    dataset = Dataset(path, "coco", [])
    annotations = document.get("annotations", [])
    if annotations and not any("caption" in annotation for annotation in annotations):
        raise CapmendError(f"{path} is a COCO file whose annotations have no 'caption'")
    ids = {str(image["id"]): image["id"] for image in document.get("images", ())}
    names = {
        str(image["id"]): str(image.get("file_name") or image["id"]) for image in document.get("images", ())
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            dataset.notes.append(f"{count} ids share the file name {name}")

    for number, annotation in enumerate(annotations, 1):
        try:
            image_id, caption = annotation["image_id"], checked_caption(annotation["caption"])
        except (BadRow, KeyError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            dataset.problems.append(f"{path}: annotation {number}: {cause}")
            continue
        key = str(image_id)
        dataset.rows.append(
            Row(names.get(key, key), caption and caption.strip(), None, ids.get(key, image_id))
        )

    captioned = {row.image_id for row in dataset.rows}
    dataset.rows += [Row(names[key], None, None, ids[key]) for key in ids if ids[key] not in captioned]
    return dataset


def read_results(path: Path, entries: list[Any], options: ReadOptions) -> Dataset:
    dataset = from_records(path, "json", "entry", list(enumerate(entries, 1)), options)
    if dataset.rows and dataset.rows[0].image_id is not None:
        dataset.format = "coco-results"
    return dataset


def dump_results(records: Iterable[Record], file: BinaryIO) -> None:
    file.write(b"[\n" + b",\n".join(map(jsonl.encode, records)) + b"\n]\n")
