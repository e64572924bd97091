"""COCO's caption annotations, and its list of results."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import Record, as_id, from_records
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.records import Dataset, ReadOptions, Row


def read_annotations(path: Path, document: dict[str, Any]) -> Dataset:
    dataset = Dataset(path, "coco", [])
    annotations = document.get("annotations", [])
    if annotations and not any("caption" in annotation for annotation in annotations):
        raise CapmendError(f"{path} is a COCO file whose annotations have no 'caption'")
    images = [(as_id(image["id"]), image.get("file_name")) for image in document.get("images", ())]
    ids = {str(image_id): image_id for image_id, _ in images}
    names = {str(image_id): str(name or image_id) for image_id, name in images}
    for name, count in Counter(names.values()).items():
        if count > 1:
            dataset.notes.append(f"{count} ids share the file name {name}")

    for number, annotation in enumerate(annotations, 1):
        try:
            image_id, caption = as_id(annotation["image_id"]), checked_caption(annotation["caption"])
            if image_id is None:
                raise BadRow("its 'image_id' is not an id")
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
    """In ASCII, because pycocotools opens the file in the locale's encoding."""
    entries = ",\n".join(json.dumps(record, default=str) for record in records)
    file.write(f"[\n{entries}\n]\n".encode())
