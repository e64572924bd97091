"""COCO's caption annotations, and its list of results."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

from capmend.errors import CapmendError
from capmend.formats.columns import Record, as_id
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.places import Place
from capmend.formats.records import Dataset, Row
from capmend.formats.tables.json_text import JsonFile, JsonKey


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

    dropped = 0
    for number, annotation in enumerate(annotations, 1):
        if annotation.get("is_rejected") or annotation.get("is_precanned"):
            dropped += 1
            continue
        try:
            image_id, caption = as_id(annotation["image_id"]), checked_caption(annotation["caption"])
            if image_id is None:
                raise BadRow("its 'image_id' is not an id")
        except (BadRow, KeyError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            dataset.problems.append(f"{path}: annotation {number}: {cause}")
            continue
        key = str(image_id)
        place = Place(path, "table", JsonFile, JsonKey(("annotations", number - 1, "caption")), [caption])
        dataset.rows.append(
            Row(
                names.get(key, key),
                caption and caption.strip(),
                None,
                ids.get(key, image_id),
                places=(place,),
            )
        )
    if dropped:
        dataset.notes.append(
            f"{dropped:,} captions marked is_rejected or is_precanned are left out, as in VizWiz's scorer"
        )

    captioned = {row.image_id for row in dataset.rows}
    dataset.rows += [Row(names[key], None, None, ids[key]) for key in ids if ids[key] not in captioned]
    return dataset


def dump_results(records: Iterable[Record], file: BinaryIO) -> None:
    """In ASCII, because pycocotools opens the file in the locale's encoding."""
    entries = ",\n".join(json.dumps(record, default=str) for record in records)
    file.write(f"[\n{entries}\n]\n".encode())
