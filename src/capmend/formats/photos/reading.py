"""A row for each photo, with the caption of its sidecars or, failing those, the one inside it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capmend.errors import CapmendError
from capmend.formats.discovery import is_image, split_suffix
from capmend.formats.limits import cause_of, read_whole
from capmend.formats.locating import locate_images
from capmend.formats.metadata.captions import Embedded, XmpSidecar
from capmend.formats.photos.json_captions import JsonCaptions, has_telling_key
from capmend.formats.photos.sidecars import JSON, KINDS, PHOTO_KINDS, TEXT_KINDS, Album, holder_of
from capmend.formats.places import Place, same_words
from capmend.formats.records import Dataset, ReadOptions, Row, counted
from capmend.formats.tables.json_paths import Trail
from capmend.formats.tables.json_text import JsonFile, JsonKey
from capmend.formats.tables.lines import Lines

_NOT_A_CAPTION = re.compile(
    r"readme|licen[cs]e|copying|notes?$|credits|classes$|requirements$", re.IGNORECASE
)
_TAKEOUT_KEYS = re.compile(rb'"(?:photoTakenTime|creationTime|imageViews|geoData|googlePhotosOrigin)"\s*:')
_DUPLICATE = re.compile(r"_\d{2,}(?=\.\w+$)")  # darktable's second version of a.jpg has a_01.jpg.xmp
_SEVERAL_LINES = "sidecars of several lines, each read as one caption unless the format is `lines`"
_DISAGREE = "captions that disagree, of which the first is taken"


def kinds_for(format: str | None) -> tuple[str, ...]:
    """The places that count as a photo's caption, given `--format`."""
    if format in PHOTO_KINDS:
        return (format,)
    return {"images": (), "lines": TEXT_KINDS}.get(format or "", PHOTO_KINDS)


class PhotoReader:
    def __init__(self, album: Album, kinds: Sequence[str]) -> None:
        self.album, self.kinds = album, kinds
        self.used: set[str] = set()
        self.problems: list[str] = []
        self.alternatives: dict[Path, dict[Trail, str]] = {}  # of the JSON that holds several captions
        self.remarks: dict[str, list[str]] = defaultdict(list)  # what is remarked, and of which files

    def places(self, image: str) -> Iterator[Place]:
        """Each place that the image has for a caption, empty or not, in the order in which they count."""
        for kind in self.kinds:
            for name in [image] if kind == "embedded" else self.album.sidecars(image, kind):
                if place := self.place(name, kind):
                    yield place

    def place(self, name: str, kind: str) -> Place | None:
        path = self.album.folder / name
        try:
            data = b"" if kind == "embedded" else read_whole(path, kind)
            if kind in ("takeout", JSON) and kind != _kind_of_json(name, data):
                return None
            self.used.add(name)
            if kind == "takeout":
                key = JsonKey(("description",))
                return Place(path, kind, JsonFile, key, [(JsonFile(data).caption(key) or "").strip() or None])
            holder = Embedded.in_file(path) if kind == "embedded" else holder_of(kind)(data)
            if isinstance(holder, JsonCaptions):
                self.alternatives[path] = holder.alternatives()
            if isinstance(holder, Embedded | XmpSidecar):
                if fields := holder.disagreeing():
                    self.remarks[_DISAGREE].append(f"{name} ({' and '.join(fields)})")
                if holder.damage:
                    self.remarks["images whose metadata could not all be read"].append(name)
            return Place(path, kind, holder_of(kind), None, [holder.caption(None)])
        except (CapmendError, OSError) as error:
            if not (kind == "embedded" and isinstance(error, OSError)):  # opening the image will say so
                self.problems.append(f"{path}: {cause_of(error)}")
            return None


def _kind_of_json(name: str, data: bytes) -> str | None:
    """Any program may keep JSON beside an image. One that is damaged is known by what is left of it."""
    if ".supp" in name or _TAKEOUT_KEYS.search(data):
        return "takeout"
    with suppress(CapmendError):
        return JSON if JsonCaptions(data).has_place else None
    return JSON if has_telling_key(data) else None


def read(album: Album, names: Sequence[str], options: ReadOptions, kinds: Sequence[str]) -> Dataset:
    """A row for each image among `names`, and for each sidecar among them that has no image."""
    reader = PhotoReader(album, kinds)
    rows = [_row(reader, image) for image in names if is_image(image)]
    rows += _without_images(reader, names, rows)
    seen = sorted({place.kind for row in rows for place in row.places if row.caption})
    rows = [one for row in rows for one in _split(reader, row, options.format == "lines")]
    texts = (row for row in rows if row.caption and row.places[0].kind in TEXT_KINDS)
    for row in texts:
        if "\n" in (row.caption or "") and row.places[0].path not in reader.alternatives:
            reader.remarks[_SEVERAL_LINES].append(row.file_name)
    notes = [counted(remark, files) for remark, files in reader.remarks.items()]
    dataset = Dataset(
        album.folder, "+".join(seen) or "images", rows, list(dict.fromkeys(reader.problems)), notes
    )
    if options.images and options.find_images:
        locate_images(dataset, options.images)
        for row in rows:  # sidecars with no image beside them take on the names of those in `--images`
            if isinstance(row.image, Path) and not is_image(row.file_name):
                row.file_name += row.image.suffix
    return dataset


def _row(reader: PhotoReader, image: str) -> Row:
    folder, problems, places = reader.album.folder, len(reader.problems), list(reader.places(image))
    filled = [place for place in places if place.held[0]]
    if not filled:
        empty = tuple(place for place in places if place.kind != "embedded")
        return Row(image, None, folder / image, places=empty[:1], unread=len(reader.problems) > problems)
    caption = filled[0].held[0]
    agreeing = tuple(place for place in filled if same_words(place.held[0], caption))
    if others := [place for place in filled if place not in agreeing]:
        rivals = dict.fromkeys(place.kind for place in (filled[0], *others) if place.kind in KINDS)
        if len(rivals) > 1:
            choices = " or ".join(f"--format {kind}" for kind in rivals)
            raise CapmendError(f"{folder / image} has sidecars that disagree; choose with {choices}")
        files = (place.path.name for place in (filled[0], *others))
        reader.remarks[_DISAGREE].append(f"{image} (in {' and '.join(files)})")
    if filled[0].kind in KINDS:
        sidecar = filled[0].path.relative_to(folder).as_posix()
        if len(owners := reader.album.owners(image, sidecar, filled[0].kind)) > 1:
            reader.problems.append(shared_sidecar(filled[0].path, owners))
    return Row(image, caption, folder / image, places=agreeing)


def shared_sidecar(path: Path, owners: Sequence[str]) -> str:
    example = Path(owners[-1]).name + path.suffix
    return f"{' and '.join(owners)} share {path}: rename an image, or add {example}"


def _without_images(reader: PhotoReader, names: Sequence[str], rows: list[Row]) -> list[Row]:
    """Rows for captions whose image is missing. Those of videos and the like are only counted."""
    paired = bool(reader.used.difference(row.file_name for row in rows))
    if paired:
        kinds = {place.kind for row in rows for place in row.places if row.caption}
    else:
        kinds = set() if rows else set(reader.kinds)
    alone = [name for name in names if name not in reader.used and split_suffix(name)[1][1:] in KINDS]
    if not alone:
        return []
    files = reader.album.names
    stems = {stem for stem, suffix in map(split_suffix, files) if suffix[1:] not in (*KINDS, "json")}
    strays = []
    for name in alone:
        stem, suffix = split_suffix(name)
        kind = suffix[1:]
        if kind not in reader.kinds or _NOT_A_CAPTION.match(stem.rpartition("/")[2]):
            continue
        if stem in files or stem in stems or (kind == "xmp" and _DUPLICATE.sub("", stem) in files):
            reader.remarks["sidecars of videos, duplicates or files that are not read, passed over"].append(
                name
            )
        elif kind in kinds and (place := reader.place(name, kind)) and place.held[0]:
            strays.append(Row(stem, place.held[0], places=(place,)))
    return strays


def _split(reader: PhotoReader, row: Row, by_line: bool) -> list[Row]:
    """A row for each caption, where a sidecar holds several."""
    if row.caption and (first := row.places[0]).path in reader.alternatives:
        return [
            replace(row, caption=text, extra={}, places=(first._replace(key=trail, held=[text]),))
            for trail, text in reader.alternatives[first.path].items()
        ] or [row]
    if not (row.caption and by_line):
        return [row]
    lines = filter(None, map(str.strip, row.caption.split("\n")))
    return [
        replace(
            row,
            caption=line,
            extra={},
            places=tuple(Place(place.path, place.kind, Lines, (index, ""), [line]) for place in row.places),
        )
        for index, line in enumerate(lines)
    ]
