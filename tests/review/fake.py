"""A model that needs no torch. Its photos are of one colour, and it mends the name of that colour.

It also knows a few objects by name: it deletes a bench, doubts a unicorn and a ghost, and believes a swan.
For a lion it offers an otter.
"""

import io
import json
import re
import threading
from types import SimpleNamespace

from PIL import Image

from capmend.checking.judge import THRESHOLD
from capmend.checking.rules import find_faults
from capmend.errors import CapmendError
from capmend.results import Caption, Claim, Edit, Edited, Explanation, Fix, Recalled, Trace
from capmend.text.diff import apply, diff
from capmend.vision.features import content_key
from capmend.vision.images import decode_image

COLOURS = {"red": (200, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 200)}
CONFIDENCE = {"red": 0.95, "green": 0.8, "blue": 0.6}
OBJECTS = {"bench": 0.9, "lion": 0.8, "unicorn": 0.85, "ghost": THRESHOLD + 0.02, "swan": THRESHOLD - 0.02}
LONG = "A blue boat lies beside a bench. The sky is blue. A horse and a unicorn stand on the shore."

# Each caption with its photo's colour.
CAPTIONS = [
    ("green", "A green kite."),
    ("red", "A blue boat on a 🌊 lake."),
    ("green", "A red door."),
    ("blue", "A red <script>window.hacked = 1</script> <img src=x onerror='window.hacked = 1'> car."),
    ("blue", "Nonsense."),
]


def photo(colour, number=0):
    file, image = io.BytesIO(), Image.new("RGB", (64, 48), COLOURS[colour])
    image.putpixel((63, 47), (number % 256, 0, 0))
    image.save(file, "PNG")
    return file.getvalue()


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def plain_file(folder, captions=CAPTIONS):
    for number, (colour, _) in enumerate(captions):
        (folder / f"{number}.png").write_bytes(photo(colour, number))
    records = [
        {"file_name": f"{n}.png", "caption": text, "owner": "me"} for n, (_, text) in enumerate(captions)
    ]
    return write_jsonl(folder / "captions.jsonl", records)


class FakeMemory:
    """Stands in for `capmend.pipeline.teach`. It learns the name Rex."""

    def __init__(self):
        self.entries = {}

    def add(self, folder, items, source, **_):
        for item in items:
            key = content_key(item.image.read_bytes())
            self.entries[key] = SimpleNamespace(
                key=key, name=item.file_name, captions=item.captions, source=source
            )
        self._write(folder)
        lessons = self.learnt_names(folder)
        if any("Tom" in str(item.captions) for item in items):
            lessons.append('did not learn "Tom": it is in one image')
        return SimpleNamespace(added=len(items), total=len(self.entries), problems=[], lessons=lessons)

    def taught(self, _):
        return list(self.entries.values())

    def learnt_names(self, _):
        return ['learnt "Rex"'] * any("Rex" in str(entry.captions) for entry in self.entries.values())

    def forget(self, folder, unwanted):
        for key, captions in unwanted.items():
            entry = self.entries.pop(key)
            if captions and (left := [caption for caption in entry.captions if caption not in captions]):
                self.entries[key] = SimpleNamespace(**vars(entry) | {"captions": left})
        self._write(folder)

    def captions(self):
        return {entry.name: entry.captions for entry in self.entries.values()}

    def _write(self, folder):
        folder.mkdir(exist_ok=True)
        (folder / "taught.json").write_text(json.dumps(self.captions()))


class FakeModel:
    """Stands in for `capmend.load` too."""

    def __init__(self):
        self.loaded = []
        self.edited = []
        self.options = {}
        self.may_edit = threading.Event()  # cleared by a test that needs a slow model
        self.may_edit.set()

    def __call__(self, folder, **_):
        self.loaded.append(folder)
        return self

    def caption(self, images, **options):
        self.options = options
        return [self._caption(_colour(image), options.get("explain")) for image in images]

    def edit(self, images, captions, **options):
        self.options = options
        self.may_edit.wait()
        results = [self._edit(_colour(image), text) for image, text in zip(images, captions, strict=True)]
        self.edited += captions
        return results

    def _caption(self, colour, explain):
        trace = Trace(words=("an", colour, "square"), attention=[[0.7, 0.1, 0.1, 0.1]] * 3)
        recalled = (Recalled(similarity=0.9, words=(colour, "square"), captions=("<b>Mine</b>",)),)
        explanation = (
            Explanation(recalled=recalled, captioner=trace, editor=None, grid=(2, 2)) if explain else None
        )
        return Caption(caption=f"A {colour} square.", draft=f"a {colour} square", explanation=explanation)

    def _edit(self, colour, text):
        fresh = f"A {colour} square."
        if text == "Nonsense.":
            return Edited(original=text, caption=text, edits=(), fit=0.01, flagged=True, suggestion=fresh)
        claims, edits = find_faults(text), [] if text else diff(text, fresh, CONFIDENCE[colour])
        for match in re.finditer(rf"\b({'|'.join([*COLOURS, *OBJECTS])})\b", text):
            word, span = match[0], match.span()
            doubt = OBJECTS.get(word, 0.1 if word == colour else CONFIDENCE[colour])
            doubted = doubt >= THRESHOLD if word in OBJECTS else word != colour
            reason = f"No {word} is seen." if word in OBJECTS else f"It is {colour}, not {word}."
            kind = "object" if word in OBJECTS else "attribute"
            is_lion = text[: span[1]].endswith("a lion")
            claims.append(
                Claim(
                    span=span,
                    text=word,
                    kind=kind,
                    doubt=doubt,
                    doubted=doubted,
                    reasons=(reason,) * doubted,
                    fix=Fix(span=(span[0] - 2, span[1]), new="an otter") if is_lion else None,
                )
            )
            if word in COLOURS and doubted:
                edits.append(Edit(span=span, old=word, new=colour, confidence=doubt))
            elif text[: span[1]].endswith(phrase := " beside a bench"):
                edits.append(
                    Edit(span=(span[1] - len(phrase), span[1]), old=phrase, new="", confidence=doubt)
                )
        doubt = max((claim.doubt for claim in claims), default=0.1) if text else None
        return Edited(
            original=text,
            caption=apply(text, edits),
            edits=tuple(edits),
            fit=round(1 - (doubt or 1), 2),
            doubt=doubt,
            claims=tuple(claims),
        )


def _colour(image):
    try:
        pixel = decode_image(image if isinstance(image, bytes) else image.read_bytes()).getpixel((0, 0))
    except CapmendError as error:
        raise CapmendError(f"image 0: {error}") from error
    return list(COLOURS)[pixel.index(max(pixel))]
