"""What kind of picture an image is, by the encoder's text side.

The encoder tells a chart from a sign far better than a box plot from a histogram, so each kind is broad, and
scores as its best member does.
"""

from typing import NamedTuple

import numpy as np

from capmend.checking.cloze.checker import Embed
from capmend.recall.codes import unit

PHOTO = "a photo of"
SUBJECTS = (
    "a person", "people", "an animal", "food", "an object", "a vehicle", "a room", "a street", "a building",
    "a landscape", "a plant", "a sport",
)  # fmt: skip
# How each kind is named, with the word that leads on to its subject, and its members.
KINDS = {
    PHOTO: tuple(f"{PHOTO} {subject}" for subject in SUBJECTS),
    "a chart showing": (
        "A bar chart", "A line chart", "A pie chart", "A histogram", "A scatter plot", "A box plot",
        "A heat map", "An area chart",
    ),
    "a diagram of": ("A diagram", "A flowchart", "A floor plan"),
    "a map of": ("A map",),
    "a screenshot of": (
        "A screenshot", "A screenshot of a web page", "A screenshot of a form", "A screenshot of source code",
        "A screenshot of a terminal", "A screenshot of a chat",
    ),
    "a document with": ("A printed page", "A handwritten note", "A receipt", "A table of numbers"),
    "a sign with": ("A sign", "A poster"),
    "a drawing of": ("A drawing", "A cartoon", "A silhouette", "An icon"),
    "a painting of": ("A painting",),
    "a logo with": ("A logo",),
    "a microscope image of": ("A microscope image", "A micrograph of cells", "Stained tissue"),
    "a medical scan of": ("An X-ray", "An MRI scan", "A CT scan", "An ultrasound scan", "A medical image"),
    "a telescope image of": ("A telescope image",),
    "a close-up texture of": ("A close-up texture",),
    "a pattern of": ("A pattern", "An abstract image"),
}  # fmt: skip
# Kinds whose meaning lies in data or detail that a small model often gets wrong, and the check cannot tell.
# The encoder takes some scientific images for textures.
TECHNICAL = frozenset([
    "a chart showing", "a diagram of", "a map of", "a microscope image of", "a medical scan of",
    "a telescope image of", "a close-up texture of",
])  # fmt: skip
CLEAR = 0.01  # the lead in cosine from which a kind is taken as seen; chosen on the tuning pictures


class Kind(NamedTuple):
    name: str
    clear: bool  # no other kind comes close
    no_photo: bool  # nor does a photo


def kind_of(pooled: np.ndarray, embed: Embed) -> Kind:
    direction = unit(pooled)
    cosines = {kind: float((embed(members) @ direction).max()) for kind, members in KINDS.items()}
    best, second = sorted(cosines, key=cosines.__getitem__, reverse=True)[:2]
    return Kind(best, cosines[best] - cosines[second] >= CLEAR, cosines[best] - cosines[PHOTO] >= CLEAR)
