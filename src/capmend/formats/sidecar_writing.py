"""Writing sidecars, beside the images or under an output folder."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

from capmend.errors import CapmendError
from capmend.formats import changes, sidecars
from capmend.formats.destination import Destination, WriteReport
from capmend.formats.records import Row


def has_caption(row: Row, destination: Destination) -> bool:
    """Whether the row's sidecar is to be left alone. One that cannot be read may well be someone's work."""
    try:
        path = _target(row, destination)
    except (CapmendError, OSError):
        return False
    try:
        return sidecars.decode(sidecars.load(path), destination.kind) is not None
    except (CapmendError, OSError):
        return True


def write(rows: Sequence[Row], destination: Destination) -> WriteReport:
    report = WriteReport(destination.dry_run)
    by_sidecar: dict[Path, list[Row]] = {}
    for row in rows:
        try:
            if row.caption and row.caption.strip():
                by_sidecar.setdefault(_target(row, destination), []).append(row)
        except (CapmendError, OSError) as error:
            report.problems.append(f"{row.file_name}: {getattr(error, 'strerror', error)}")

    planned = {}
    for path, group in by_sidecar.items():
        try:
            if data := _new_contents(path, group, destination, report):
                planned[path] = data
        except (CapmendError, OSError) as error:
            report.problems.append(f"{path}: {getattr(error, 'strerror', error)}")
    changes.apply(planned, report, (path.parent for path in by_sidecar))
    return report


def _new_contents(path: Path, rows: list[Row], destination: Destination, report: WriteReport) -> bytes | None:
    kind, first = destination.kind, rows[0]
    captions = [row.caption.strip() for row in rows if row.caption and row.file_name == first.file_name]
    for other in dict.fromkeys(row.file_name for row in rows if (row.caption or "").strip() not in captions):
        report.problems.append(f"{other}: not written, as it shares {path.name} with {first.file_name}")
    if kind == "xmp" and len(set(captions)) > 1:
        report.problems.append(
            f"{path}: XMP holds one caption, so only the first of {len(captions)} is written"
        )

    old = sidecars.load(path)
    try:
        before = sidecars.decode(old, kind)
    except CapmendError:
        if kind == "xmp" or not destination.overwrite:
            raise
        before = "(unreadable)"
    base = old
    if not old and destination.path and isinstance(first.image, Path):  # a copy keeps what the original holds
        base = sidecars.load(sidecars.path_for(first.image, kind))
    new = sidecars.encode(captions, kind, base)
    if before == "\n".join(captions) or (before and before == sidecars.decode(new, kind)):
        report.unchanged.append(path)
    elif before and not destination.overwrite:
        report.kept.append(path)
    else:
        if destination.dry_run:
            report.preview.append(f"{path}: {f'{before!r} -> ' if before else ''}{captions[0]!r}")
        return new
    return None


def _target(row: Row, destination: Destination) -> Path:
    if destination.path is None:
        if not isinstance(row.image, Path):
            raise CapmendError("there is no image file to write a sidecar beside")
        if row.outside:
            raise CapmendError(
                "it lies outside the captions' folder; to write beside it, name its folder with --images"
            )
        return sidecars.path_for(row.image, destination.kind)

    name = PureWindowsPath(row.file_name)  # which knows both kinds of separator, and drives
    parts = [part for part in name.parts[bool(name.anchor) :] if part != ".."]
    if not parts or "\0" in row.file_name:
        raise CapmendError("not a usable file name")
    if isinstance(row.image, Path):  # the caption file may know the image only by its id
        parts[-1] = row.image.name
    image = destination.path / PurePosixPath(*parts)
    if not image.parent.resolve().is_relative_to(destination.path.resolve()):
        raise CapmendError(f"a link leads out of {destination.path}")
    return sidecars.path_for(image, destination.kind)
