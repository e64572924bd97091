"""A model that needs no torch. Its photos are of one colour, and it mends the name of that colour."""

import io
import json
import re

from PIL import Image

from capmend.errors import CapmendError
from capmend.results import Caption, Edited, Explanation, Recalled, Trace
from capmend.text.diff import apply, diff
from capmend.vision.images import decode_image

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
CONFIDENCE = {"red": 0.95, "green": 0.8, "blue": 0.6}

# Each caption with its photo's colour.
CAPTIONS = [
    ("green", "A green kite."),
    ("red", "A blue boat on a 🌊 lake."),
    ("green", "A red door."),
    ("blue", "A red <script>window.hacked = 1</script> <img src=x onerror='window.hacked = 1'> car."),
    ("blue", "Nonsense."),
]


def photo(colour):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), COLOURS[colour]).save(file, "PNG")
    return file.getvalue()


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def plain_file(folder):
    for number, (colour, _) in enumerate(CAPTIONS):
        (folder / f"{number}.png").write_bytes(photo(colour))
    records = [
        {"file_name": f"{n}.png", "caption": text, "owner": "me"} for n, (_, text) in enumerate(CAPTIONS)
    ]
    return write_jsonl(folder / "captions.jsonl", records)


class FakeModel:
    """Stands in for `capmend.load` too."""

    def __init__(self):
        self.loaded = []
        self.edited = []
        self.options = {}

    def __call__(self, folder, **_):
        self.loaded.append(folder)
        return self

    def caption(self, images, **options):
        self.options = options
        return [self._caption(_colour(image), options.get("explain")) for image in images]

    def edit(self, images, captions, **options):
        self.options = options
        results = [self._edit(_colour(image), text) for image, text in zip(images, captions, strict=True)]
        self.edited += captions
        return results

    def _caption(self, colour, explain):
        trace = Trace(words=("an", colour, "square"), attention=[[0.7, 0.1, 0.1, 0.1]] * 3)
        recalled = (Recalled(similarity=0.9, words=(colour, "square"), captions=("<b>Mine</b>",)),)
        explanation = Explanation(recalled=recalled, captioner=trace, editor=None) if explain else None
        return Caption(caption=f"A {colour} square.", draft=f"a {colour} square", explanation=explanation)

    def _edit(self, colour, text):
        fresh = f"A {colour} square."
        if text == "Nonsense.":
            return Edited(original=text, caption=text, edits=(), fit=0.01, flagged=True, suggestion=fresh)
        edits = diff(text, re.sub("|".join(COLOURS), colour, text) or fresh, CONFIDENCE[colour])
        fit = round(1 - CONFIDENCE[colour], 2) if edits else 0.9
        return Edited(original=text, caption=apply(text, edits), edits=tuple(edits), fit=fit)


def _colour(image):
    try:
        pixel = decode_image(image if isinstance(image, bytes) else image.read_bytes()).getpixel((0, 0))
    except CapmendError as error:
        raise CapmendError(f"image 0: {error}") from error
    return list(COLOURS)[pixel.index(max(pixel))]
