"""One caption file beside each image: `.txt`, `.caption` or XMP."""

import re
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image, split_suffix
from capmend.formats.limits import MAX_ROW, check_size, checked_caption, not_utf8
from capmend.formats.locating import locate_images
from capmend.formats.records import Dataset, Row

KINDS = ("txt", "caption", "xmp")
_CAPTION_FOLDERS = {"captions", "Captions", "texts"}  # `captions/a.txt` goes with `images/a.jpg`
_NOT_A_CAPTION = re.compile(
    r"readme|licen[cs]e|copying|notes?$|credits|classes$|requirements$", re.IGNORECASE
)


def names_for(image: str, kind: str) -> list[str]:
    """The names that an image's sidecar may have. The first is given to a new one."""
    stems = [split_suffix(image)[0], image] if is_image(image) else [image]
    return [
        f"{stem}.{suffix}" for stem in stems[:: -1 if kind == "xmp" else 1] for suffix in (kind, kind.upper())
    ]


def path_for(image: Path, kind: str) -> Path:
    """The sidecar that the image has, or else the one that it would get."""
    paths = [image.with_name(name) for name in names_for(image.name, kind)]
    return next((path for path in paths if path.exists()), paths[0])


def load(path: Path) -> bytes:
    """A sidecar's bytes; none if there is no such file."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise CapmendError("not a regular file")
    check_size("the file", path.stat().st_size, MAX_ROW)
    return path.read_bytes()


def decode(data: bytes, kind: str) -> str | None:
    if kind == "xmp" and data.strip():
        from capmend.formats import xmp

        return checked_caption(xmp.caption_of(data))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8("it") from None
    if "\0" in text:
        raise not_utf8("it holds a NUL character, so it")
    return checked_caption(re.sub(r"\r\n?", "\n", text).strip())


def encode(captions: list[str], kind: str, old: bytes) -> bytes:
    """A sidecar's new bytes: one line a caption, as trainers expect, unless it already ran over several."""
    if kind == "xmp":
        from capmend.formats import xmp

        return xmp.with_caption(old, captions[0])
    if len(old.strip().splitlines()) < 2:
        captions = [" ".join(filter(None, map(str.strip, caption.splitlines()))) for caption in captions]
    return ("\n".join(captions) + "\n").encode()


def read(folder: Path, names: list[str], kinds: tuple[str, ...]) -> Dataset:
    """A row for each image among `names`, and for each text sidecar that has no image."""
    dataset = Dataset(folder, "images", [])
    present, used, kinds_seen = set(names), set(), set()
    others = [name for name in names if not is_image(name)]
    kinds = tuple(kind for kind in kinds if any(name.lower().endswith(f".{kind}") for name in others))
    caption_folders = sorted({name.partition("/")[0] for name in others} & _CAPTION_FOLDERS)

    def caption_in(name: str, kind: str) -> str | None:
        used.add(name)
        try:
            caption = decode(load(folder / name), kind)
        except (CapmendError, OSError) as error:
            dataset.problems.append(f"{folder / name}: {getattr(error, 'strerror', error)}")
            return None
        kinds_seen.update([kind] if caption else [])
        return caption

    for image in filter(is_image, names):
        found: dict[str, str] = {}
        for kind in kinds:
            places = (image, *(f"{other}/{image.split('/', 1)[-1]}" for other in caption_folders))
            options = (name for place in places for name in names_for(place, kind))
            sidecar = next((name for name in options if name in present), None)
            if sidecar in used:
                dataset.notes.append(f"{image} shares {sidecar} with another image")
            if sidecar and (caption := caption_in(sidecar, kind)):
                found.setdefault(caption, kind)
        if len(found) > 1:
            choices = " or ".join(f"--format {kind}" for kind in found.values())
            raise CapmendError(f"{folder / image} has sidecars that disagree; choose with {choices}")
        dataset.rows.append(Row(image, next(iter(found), None), folder / image))

    for name in names if used or not dataset.rows else ():
        stem, suffix = split_suffix(name)
        kind = suffix[1:]
        alone = name not in used and kind in kinds and not _NOT_A_CAPTION.match(stem.rpartition("/")[2])
        if alone and (not used or kind in kinds_seen) and (caption := caption_in(name, kind)):
            dataset.rows.append(Row(stem, caption))
    dataset.format = "+".join(sorted(kinds_seen)) or "images"
    return dataset


def find_images_elsewhere(dataset: Dataset, images: Path) -> None:
    """Pair sidecars that have no image beside them with those in `images`, and take on their names."""
    locate_images(dataset, images)
    for row in dataset.rows:
        if isinstance(row.image, Path) and not is_image(row.file_name):
            row.file_name += row.image.suffix
