"""Karpathy's JSON: images, each with its split and its sentences."""

from pathlib import Path
from typing import Any

from capmend.formats.columns import as_id
from capmend.formats.limits import BadRow, checked_caption
from capmend.formats.records import Dataset, Row, split_name


def read(path: Path, document: dict[str, Any]) -> Dataset:
    dataset = Dataset(path, "karpathy", [])
    images = document["images"]
    names_repeat = len({image.get("filename") for image in images}) < len(images)
    for number, image in enumerate(images, 1):
        image_id = as_id(image.get("cocoid", image.get("imgid")))
        if not image.get("filename") and image_id is None:
            dataset.problems.append(f"{path}: image {number}: it has no 'filename'")
            continue
        name = str(image.get("filename") or image_id)
        location = f"{image['filepath']}/{name}" if image.get("filepath") else name
        if names_repeat:
            name = location
        dataset.locations[name] = location
        captions: list[str | None] = []
        for sentence in image.get("sentences") or ():
            try:
                if caption := checked_caption(_text(sentence)):
                    captions.append(caption.strip())
            except BadRow as error:
                dataset.problems.append(f"{path}: {name}: {error}")
        split = split_name(image.get("split"))
        dataset.rows += [Row(name, caption, None, image_id, split) for caption in captions or [None]]
    return dataset


def _text(sentence: Any) -> object:
    if not isinstance(sentence, dict):
        return sentence
    if "raw" in sentence:
        return sentence["raw"]
    if "tokens" in sentence:
        return " ".join(sentence["tokens"])
    raise BadRow("a sentence has no 'raw'")
