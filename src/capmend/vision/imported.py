"""Features that were computed elsewhere, found by the image's id or file name."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PureWindowsPath

from capmend.errors import CapmendError
from capmend.formats.locating import coco_id
from capmend.formats.records import Item, Row
from capmend.vision.encoder import Encoder
from capmend.vision.features import Features
from capmend.vision.store import FeatureStore


class ImportedFeatures:
    """Stands in for `FeatureExtractor`."""

    def __init__(self, store: FeatureStore) -> None:
        self.store = store

    @cached_property
    def encoder(self) -> Encoder | None:
        """For its text side, where the features are a known encoder's."""
        held = self.store.fingerprint
        return None if held.imported else Encoder(held.encoder, grid=held.grid)

    def see(self, images: Iterable[object]) -> Iterator[Features | CapmendError]:
        return (image if isinstance(image, Features) else self._find(image) for image in images)

    def _find(self, image: object) -> Features | CapmendError:
        image_id = None
        if isinstance(image, Item | Row):
            image_id, image = image.image_id, image.file_name
        if not isinstance(image, str | int | os.PathLike):
            return CapmendError("imported features are found by id or file name, and this image has neither")
        path = PureWindowsPath(str(image))  # which takes either separator
        for alias in (image, path.name, path.stem, coco_id(path.name), image_id):
            key = None if alias is None else self.store.find(str(alias))
            if key and (features := self.store.get(key)):
                return features if len(features.regions) else CapmendError("it has no regions")
        return CapmendError(f"it has no features in {self.store.folder}")
