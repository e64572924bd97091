"""WebDataset shards: tar files whose members share a key. Nothing is ever extracted."""

import json
import re
import tarfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image
from capmend.formats.limits import MAX_EMBEDDED, MAX_ROW, check_size, checked_caption, not_utf8
from capmend.formats.records import Dataset, ReadOptions, Row, split_name

_CAPTION_FIELDS = ("txt", "text", "caption", "captions")
_CAPTION_MEMBER = re.compile(r".*(?:caption|alt|desc).*\.te?xt|.*\.caption")  # as in b.caption.txt


@dataclass(frozen=True, slots=True)
class Member:
    archive: Path
    name: str
    offset: int
    size: int

    def read_bytes(self) -> bytes:
        check_size(self.name, self.size, MAX_EMBEDDED)
        with self.archive.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


def read(path: Path, options: ReadOptions) -> Dataset:
    dataset = Dataset(path, "webdataset", [])
    samples: dict[str, dict[str, Member]] = defaultdict(dict)
    length = path.stat().st_size
    try:
        with tarfile.open(path, "r:") as archive:
            for info in archive:
                stem, _, field = info.name.rpartition("/")[2].partition(".")
                if (
                    info.isfile()
                    and not info.issparse()
                    and stem
                    and field
                    and info.offset_data + info.size <= length
                ):
                    member = Member(path, info.name.removeprefix("./"), info.offset_data, info.size)
                    samples[member.name[: -len(field) - 1]][field.lower()] = member
            if archive.offset + tarfile.BLOCKSIZE > length:
                raise tarfile.ReadError("it ends early")
    except tarfile.TarError as error:
        if not samples:
            raise CapmendError(f"{path} is not a plain tar file (unpack a compressed shard first)") from None
        dataset.problems.append(f"{path}: the shard is cut short or damaged ({error})")

    for key, members in samples.items():
        try:
            dataset.rows += _rows(key, members, options)
        except CapmendError as error:
            dataset.problems.append(f"{path}: {key}: {error}")
    return dataset


def _rows(key: str, members: dict[str, Member], options: ReadOptions) -> list[Row]:
    fields = (
        [options.image_column]
        if options.image_column
        else [name for name in members if is_image(f"x.{name}")]
    )
    image = members.get(min(fields, key=len, default=""))  # `jpg` rather than `mask.png`
    try:
        extra = json.loads(_text(members["json"])) if "json" in members else {}
    except (ValueError, RecursionError):
        raise CapmendError(f"{members['json'].name} is not valid JSON") from None
    extra = extra if isinstance(extra, dict) else {}

    value = None
    named = sorted(name for name in members if _CAPTION_MEMBER.fullmatch(name))
    for field in [options.caption_column] if options.caption_column else [*_CAPTION_FIELDS, *named]:
        stored = extra.pop(field, None)
        value = value or (_text(members[field]).strip() if field in members else None) or stored
    captions: list[str | None] = list(
        filter(None, map(checked_caption, value if isinstance(value, list) else [value]))
    )
    if image is None and not captions:
        return []
    name, split = image.name if image else key, split_name(extra.get("split"))
    return [Row(name, caption, image, None, split, dict(extra)) for caption in captions or [None]]


def _text(member: Member) -> str:
    check_size(member.name, member.size, MAX_ROW)
    try:
        return member.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8(member.name) from None
