"""What a data set holds, and what is wrong with it."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from capmend.errors import CapmendError
from capmend.formats import Dataset, Item
from capmend.formats.limits import cause_of
from capmend.support.machine import cores
from capmend.support.progress import meter
from capmend.support.threads import parallel_map
from capmend.vision.features import content_key
from capmend.vision.images import FLAW, decode_image

NO_SPLIT = "none"
_THREADS = 8  # at most, as each holds one decoded image


def inspect(dataset: Dataset, *, open_images: bool = True, progress: bool = False) -> dict[str, Any]:
    """The object that `inspect --json` prints."""
    items = dataset.items()
    found = [item for item in items if item.image is not None]
    opened = _open_all(found, progress) if open_images else {}
    keys = {name: key for name, (key, _) in opened.items() if key}

    copies = defaultdict(list)
    for name, key in keys.items():
        copies[key].append(name)
    places: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for name, split in dict.fromkeys((row.file_name, row.split) for row in dataset.rows):
        if split:
            places[keys.get(name, name)].setdefault(split, []).append(name)

    images_in = Counter(split for _, split in {(row.file_name, row.split) for row in dataset.rows})
    captions_in = Counter(row.split for row in dataset.rows if row.caption)
    return {
        "format": dataset.format,
        "notes": dataset.understood + dataset.notes,
        "images": len(items),
        "captions": captions_in.total(),
        "splits": {
            split or NO_SPLIT: {"images": images_in[split], "captions": captions_in[split]}
            for split in ("train", "dev", "test", None)
            if split in images_in
        },
        "captions_per_image": _spread([len(item.captions) for item in items if item.captions]),
        "caption_words": _spread([len(row.caption.split()) for row in dataset.rows if row.caption]),
        "other_columns": list(dict.fromkeys(column for row in dataset.rows for column in row.extra)),
        "problems": dataset.problems,  # rows and files that were passed over
        "missing_images": [item.file_name for item in items if item.image is None],
        "without_captions": [item.file_name for item in found if not item.captions],
        "repeated_captions": [x.file_name for x in items if len(set(x.captions)) < len(x.captions)],
        "images_opened": open_images,
        "broken_images": {name: fault for name, (key, fault) in opened.items() if not key},
        "flawed_images": {name: fault for name, (key, fault) in opened.items() if key and fault},
        "duplicates": [names for names in copies.values() if len(names) > 1],  # files with the same bytes
        "leaks": [splits for splits in places.values() if len(splits) > 1],  # images in several splits
    }


def _open_all(items: list[Item], progress: bool) -> dict[str, tuple[str, str]]:
    results = parallel_map(_open, items, min(cores(), _THREADS))
    names = (item.file_name for item in items)
    return dict(zip(names, meter("Opening images", len(items), results, shown=progress), strict=True))


def _open(item: Item) -> tuple[str, str]:
    """The image's content key, if it decodes, and whatever is wrong with it."""
    assert item.image is not None
    try:
        data = item.image.read_bytes()
        return content_key(data), decode_image(data, at_least=1).info.get(FLAW, "")
    except (CapmendError, OSError) as error:
        return "", cause_of(error)


def _spread(values: list[int]) -> dict[str, float]:
    if not values:
        return {}
    mean = round(statistics.fmean(values), 1)
    return {"min": min(values), "median": statistics.median_low(values), "mean": mean, "max": max(values)}
