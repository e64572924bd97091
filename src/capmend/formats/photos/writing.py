"""Which sidecar or image each caption goes into: beside the images, or under an output folder."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath

from capmend.errors import CapmendError
from capmend.formats import in_place
from capmend.formats.destination import Destination, WriteReport
from capmend.formats.discovery import is_image, split_suffix
from capmend.formats.in_place import Assignment
from capmend.formats.limits import cause_of
from capmend.formats.photos.reading import PhotoReader, kinds_for, shared_sidecar
from capmend.formats.photos.sidecars import JSON, KINDS, TEXT_KINDS, Album, holder_of
from capmend.formats.places import Place, one_line, same_words
from capmend.formats.records import Dataset, Row, counted

Albums = Callable[[Path], Album]


def have_captions(rows: Sequence[Row], destination: Destination, source: Dataset | None) -> list[bool]:
    """Whether each row's image has a caption to keep. A sidecar that cannot be read counts as one.

    So does a caption in another place than the destination, unless `--format` named the places that count.
    """
    albums, answers = cache(Album.of), []
    elsewhere = () if destination.path else kinds_for(source.options.format if source else None)
    for row in rows:
        try:
            image = _image_for(row, destination)
        except (CapmendError, OSError):
            answers.append(False)
            continue
        kinds = dict.fromkeys(
            (destination.kind, *(() if row.caption or destination.overwrite else elsewhere))
        )
        reader = PhotoReader(albums(image.parent), list(kinds))
        held = {place.path: place.held for place in reader.places(image.name)}
        if source:
            source.seen.setdefault((image, destination.kind), held)
        answers.append(not destination.overwrite and bool(reader.problems or any(map(any, held.values()))))
    return answers


def shared_sidecars(rows: Sequence[Row], destination: Destination) -> list[str]:
    """A message for each sidecar that these rows' images would have to share."""
    albums, lines = cache(Album.of), []
    for image in (row.image for row in rows if isinstance(row.image, Path) and not destination.path):
        album = albums(image.parent)
        for name in album.sidecars(image.name, destination.kind) if destination.kind in KINDS else ():
            if len(owners := album.owners(image.name, name, destination.kind)) > 1:
                lines.append(shared_sidecar(image.with_name(name), owners))
    return list(dict.fromkeys(lines))


def write(rows: Sequence[Row], destination: Destination, source: Dataset | None) -> WriteReport:
    report = WriteReport(destination.dry_run)
    wanted = assignments(rows, destination, report, source)
    in_place.write(without_contested(wanted, report), destination, report)
    written = set(report.written)
    if not destination.path and (
        stale := [
            str(place.path)
            for row in rows
            for place in row.places
            if place.kind not in (destination.kind, "page", "table")
            and place.path not in written
            and place.held[-1]
            and row.caption
            and not same_words(place.held[-1], row.caption)
        ]
    ):
        report.notes.append(
            counted("The old caption stays in other files, which --to source mends too", stale)
        )
    return report


def assignments(
    rows: Sequence[Row], destination: Destination, report: WriteReport, source: Dataset | None
) -> list[Assignment]:
    albums, kind = cache(Album.of), destination.kind
    by_image: dict[Path, list[Row]] = defaultdict(list)
    for row in rows:
        try:
            if row.caption and row.caption.strip():
                by_image[_image_for(row, destination)].append(row)
        except (CapmendError, OSError) as error:
            report.problems.append(f"{row.file_name}: {cause_of(error)}")

    result = []
    for image, group in by_image.items():
        first, captions = group[0], [(row.caption or "").strip() for row in group]
        if kind not in TEXT_KINDS and len(set(captions)) > 1:
            report.problems.append(
                f"{image}: metadata holds one caption, so only the first of {len(captions)} is written"
            )
        several = kind in TEXT_KINDS and len(captions) > 1
        caption = "\n".join(map(one_line, captions)) if several else captions[0]
        seen = source.seen.get((image, kind)) if source else None
        read = {place.path: place.held for place in first.places if place.kind == kind and not place.key}
        for path, copy_to in _files(first, image, destination, albums):
            held = () if copy_to else read.get(path) or (() if seen is None else seen.get(path, [None]))
            place = Place(path, kind, holder_of(kind), several or None, held)
            result.append(Assignment(place, caption, first.file_name, copy_to))
    return result


def without_contested(wanted: list[Assignment], report: WriteReport) -> list[Assignment]:
    """A caption is never changed on behalf of one image while it is also another's."""
    albums = cache(Album.of)
    by_sidecar: dict[Path, list[Assignment]] = defaultdict(list)
    for assignment in wanted:
        if assignment.place.kind in (*KINDS, JSON):
            by_sidecar[assignment.target].append(assignment)
    refused = set()
    for path, group in by_sidecar.items():
        first = group[0]
        image = PureWindowsPath(first.where).name
        owners = albums(path.parent).owners(image, path.name, first.place.kind)
        if len(owners) > 1 and path.exists() and path.stat().st_size:
            everyone = {PureWindowsPath(one.where).name for one in group} >= set(owners)
            if not (everyone and len({one.caption for one in group}) == 1):
                report.problems.append(f"not written, as {shared_sidecar(path, owners)}")
                refused |= {(path, one.where) for one in group}
            continue
        for other in group:
            if other.where != first.where and other.caption != first.caption:
                report.problems.append(
                    f"{other.where}: not written, as it shares {path.name} with {first.where}"
                )
                refused.add((path, other.where))
    return [one for one in wanted if (one.target, one.where) not in refused]


def _files(row: Row, image: Path, destination: Destination, albums: Albums) -> list[tuple[Path, Path | None]]:
    """The files to change for this image, each with the new file that gets the result, if it is a copy."""
    kind = destination.kind
    original = row.image if destination.path and isinstance(row.image, Path) else None
    if kind == "embedded":
        return [(original, image) if original and not image.exists() else (image, None)]

    chosen = _new_name(image.name, destination)
    names = _holding_the_caption(albums(image.parent), image.name, kind)
    if names and destination.xmp_name and chosen.lower() not in map(str.lower, names):
        names.append(chosen)
    if names:
        return [(image.with_name(name), None) for name in names]
    if original and (names := _holding_the_caption(albums(original.parent), original.name, kind)):
        copy = image.with_name(chosen if destination.xmp_name else names[0])
        return [(original.with_name(names[0]), copy)]  # with its ratings and edits, or the rest of its JSON
    return [(image.with_name(chosen), None)]


def _holding_the_caption(album: Album, image: str, kind: str) -> list[str]:
    """Of an image's sidecars of one kind, those that hold its caption, or else the first."""
    names = album.sidecars(image, kind)
    if len(names) <= 1:
        return names
    places = [place for place in PhotoReader(album, [kind]).places(image) if place.held[0]]
    return [place.path.name for place in places if same_words(place.held[0], places[0].held[0])] or names[:1]


def _new_name(image: str, destination: Destination) -> str:
    keeps_suffix = destination.kind == "xmp" and destination.xmp_name != "photo.xmp"
    return f"{image if keeps_suffix or not is_image(image) else split_suffix(image)[0]}.{destination.kind}"


def _image_for(row: Row, destination: Destination) -> Path:
    """The image's own path, or the one that it would have under the output folder."""
    if not isinstance(row.image, Path) and (destination.path is None or destination.kind == "embedded"):
        raise CapmendError("there is no image file to write in or beside")
    if destination.path is None:
        assert isinstance(row.image, Path)
        if row.outside:
            raise CapmendError(
                "it lies outside the captions' folder; to write beside it, name its folder with --images"
            )
        return row.image

    literal = isinstance(row.image, Path) and "\\" in row.image.name
    name = (PurePosixPath if literal else PureWindowsPath)(row.file_name)  # the second takes both separators
    parts = [part for part in name.parts[bool(name.anchor) :] if part != ".."]
    if not parts or "\0" in row.file_name:
        raise CapmendError("not a usable file name")
    if isinstance(row.image, Path):  # the caption file may know the image only by its id
        parts[-1] = row.image.name
    image = destination.path / PurePosixPath(*parts)
    if not image.parent.resolve().is_relative_to(destination.path.resolve()):
        raise CapmendError(f"a link leads out of {destination.path}")
    return image
