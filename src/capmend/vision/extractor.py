"""From images to features, as a stream: stored ones are read, the rest are decoded, encoded and stored."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image

from capmend.errors import CapmendError
from capmend.formats.records import ImageSource, Item, Row
from capmend.support.machine import cores
from capmend.support.threads import parallel_map
from capmend.vision.encoder import Encoder
from capmend.vision.features import Features, content_key
from capmend.vision.images import decode_image, to_rgb
from capmend.vision.store import FeatureCache, FeatureStore

CPU_BATCH, GPU_BATCH = 8, 64  # images through the encoder, and into the store, at a time
EncodedImage = str | os.PathLike[str] | bytes | ImageSource
ImageInput = EncodedImage | Image.Image | Features


@dataclass(frozen=True)
class PreparedImage:
    """An image that is not in the store, part of the way through the encoder."""

    key: str
    prepared: Any
    picture: Callable[[int | None], Image.Image]


Pending = Features | CapmendError | PreparedImage


class FeatureExtractor:
    def __init__(self, encoder: Encoder, store: FeatureStore | None = None) -> None:
        self.encoder = encoder
        self.store = FeatureCache(encoder.fingerprint) if store is None else store
        self.batch = CPU_BATCH if encoder.device == "cpu" else GPU_BATCH
        self._loading = threading.Lock()

    def see(self, images: Iterable[ImageInput | Item | Row]) -> Iterator[Features | CapmendError]:
        """Features in input order. An image that cannot be read gives its error, without its name."""
        started = parallel_map(self._start, images, cores(), ahead=self.batch + 2 * cores())
        with closing(started):
            while batch := list(islice(started, self.batch)):
                yield from self._finish(batch)

    def _start(self, image: ImageInput | Item | Row) -> Pending:
        if isinstance(image, Item | Row):
            if image.image is None:
                return CapmendError("the image was not found")
            image = image.image
        if isinstance(image, Features):
            return image
        try:
            data = to_rgb(image) if isinstance(image, Image.Image) else _read(image)
        except CapmendError as error:
            return error
        key = content_key(data if isinstance(data, bytes) else repr(data.size).encode() + data.tobytes())
        picture = partial(_picture, image, key)
        if stored := self.store.intact(key):
            return replace(stored, picture=picture)
        try:
            rgb = decode_image(data, at_least=self.encoder.decode_size) if isinstance(data, bytes) else data
        except CapmendError as error:
            return error
        with self._loading:
            _ = self.encoder.tower
        return PreparedImage(key, self.encoder.prepare(rgb), picture)

    def _finish(self, pending: list[Pending]) -> list[Features | CapmendError]:
        prepared = {entry.key: entry.prepared for entry in pending if isinstance(entry, PreparedImage)}
        vectors = self.encoder.finish(list(prepared.values()))
        grid = self.encoder.fingerprint.grid_shape
        fresh = {key: Features(key, *pair, grid=grid) for key, pair in zip(prepared, vectors, strict=True)}
        self.store.put(*fresh.values())
        return [
            replace(fresh[entry.key], picture=entry.picture) if isinstance(entry, PreparedImage) else entry
            for entry in pending
        ]


def _picture(image: EncodedImage | Image.Image, key: str, at_least: int | None = None) -> Image.Image:
    if isinstance(image, Image.Image):
        return to_rgb(image)
    data = _read(image)
    if content_key(data) != key:
        raise CapmendError("the file changed while it was being read")
    return decode_image(data, at_least=at_least)


def _read(image: EncodedImage) -> bytes:
    if isinstance(image, bytes):
        return image
    source = Path(image) if isinstance(image, str | os.PathLike) else image
    if not hasattr(source, "read_bytes"):
        raise TypeError(f"an image is a path, bytes or a PIL image, not {type(image).__name__}")
    try:
        return source.read_bytes()
    except OSError as error:
        raise CapmendError(error.strerror or str(error)) from error
