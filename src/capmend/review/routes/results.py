"""Routes for what becomes of the decisions: exports, the source, and the model's memory."""

from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

from capmend.errors import CapmendError
from capmend.formats import OUTPUT_FORMATS, Destination
from capmend.formats.destination import TABLES
from capmend.formats.undo import undo_write
from capmend.review import export, schemas
from capmend.review.listing import Search, folded
from capmend.review.routes.context import BINARY, Current
from capmend.review.saving import save
from capmend.review.session import Outdated
from capmend.review.wording import problems
from capmend.runs.origin import origin_of
from capmend.support.messages import plural

_BESIDE_IMAGES = [kind for kind in OUTPUT_FORMATS if kind not in TABLES]
_MOST_LISTED = 200

router = APIRouter(tags=["results"])


@router.get("/export")
def get_export_options(review: Current) -> schemas.ExportOptions:
    """What can be exported where."""
    dataset = review.session.dataset
    has_files = any(isinstance(row.image, Path) and not row.outside for row in dataset.rows)
    beside = _BESIDE_IMAGES if has_files else []
    return schemas.ExportOptions(
        format=export.nearest_format(dataset),
        can_copy=export.can_copy(dataset),
        beside_images=[kind for kind in beside if not export.is_input(Destination(None, kind), dataset)],
        unchecked=export.unchecked(review.session),
    )


@router.post("/export")
def export_captions(review: Current, body: schemas.Export) -> schemas.Done:
    """Write the reviewed captions. The server chooses the place, and never overwrites the input."""
    dataset = review.session.dataset
    copies = body.undecided != "omit" and export.can_copy(dataset)
    format = body.format or ("source" if copies else export.nearest_format(dataset))
    beside = body.beside_images and format in _BESIDE_IMAGES
    path = None if beside else export.export_path(review.session, format)
    report, lines = export.export(review.session, Destination(path, format, body.overwrite), body.undecided)
    if report.problems and not (report.written or report.unchanged or report.kept):
        raise CapmendError(f"nothing was exported. {report.problems[0]}")
    if report.kept:
        names = ", ".join(kept.name for kept in report.kept[:3])
        lines.append(f"Kept {plural(len(report.kept), 'caption')} written elsewhere, such as {names}.")
        lines.append("Tick Overwrite to replace those.")
    written = (
        f"Wrote {plural(len(report.written), 'file')}." if report.written else "Nothing new was written."
    )
    current = f" {len(report.unchanged):,} already up to date." if report.unchanged else ""
    return schemas.Done(
        message=" ".join([written + current, *lines]),
        path=str(path) if path else None,
        problems=problems(report.problems),
        download=f"api/export/{format}" if export.is_one_file(format, dataset) else None,
    )


@router.get(
    "/export/{format}",
    response_class=FileResponse,
    responses={200: {"content": {"application/octet-stream": BINARY}}},
)
def download_export(review: Current, format: schemas.Format) -> FileResponse:
    """The file that was last exported in this format."""
    path = export.export_path(review.session, format)
    if path.is_symlink() or not path.is_file():
        raise HTTPException(404, f"nothing has been exported as {format}")
    return FileResponse(path, media_type="application/octet-stream", filename=path.name)


@router.post("/source")
def save_to_source(review: Current, body: schemas.SaveToSource) -> schemas.SavedToSource:
    """Put the decided captions into the source itself. A dry run shows what would change."""
    session, origin = review.session, origin_of(review.session.dataset.path)
    if not review.can_save:
        raise CapmendError("this source cannot be changed in place: export the captions instead")
    with session.lock:
        if body.as_of is not None and session.decided_at > body.as_of:
            raise Outdated("nothing was saved, as decisions have changed since the preview")
        report = save(session, Destination(None, "source", overwrite=True, dry_run=body.dry_run))
        as_of = session.revision
    if report.written and not body.dry_run:
        review.saves.append(report)
    captions, files = plural(len(report.changes), "caption"), plural(len(report.written), "file")
    if report.changes:
        message = (
            f"{captions} would change, in {files}." if body.dry_run else f"Saved {captions}, in {files}."
        )
    else:
        message = "Nothing can be saved." if report.problems else "The source already holds every decision."
    return schemas.SavedToSource(
        message=message,
        path=", ".join(map(str, origin.paths if origin else [session.source])),
        problems=problems(report.problems),
        count=len(report.changes),
        changes=[schemas.Change.of(c.where, c.old or "", c.new) for c in report.changes[:_MOST_LISTED]],
        can_undo=bool(review.saves),
        as_of=as_of,
    )


@router.post("/source/undo")
def undo_save_to_source(review: Current) -> schemas.Done:
    """Put the source back as it was before the last save of this run. The decisions stay."""
    with review.session.lock:
        if not review.saves:
            raise CapmendError("nothing has been saved to the source since this review started")
        report = undo_write(review.saves[-1])
        review.saves.pop()
    files = plural(len(report.restored) + len(report.removed), "file")
    message = f"Put {files} back as before the save. Your decisions stay."
    return schemas.Done(message=message, path=str(review.session.source), problems=problems(report.problems))


@router.get("/memory")
def list_memory(review: Current, search: Search = "") -> schemas.TaughtList:
    """What the model has been taught, newest first."""
    words = folded(search).split()
    photos = review.teacher.photos()
    found = [
        photo
        for photo in reversed(photos)
        if all(word in folded(" ".join([photo.file_name, *photo.captions])) for word in words)
    ]
    return schemas.TaughtList(photos=found[:_MOST_LISTED], total=len(photos), words=review.teacher.words())


@router.post("/memory")
def add_to_memory(review: Current) -> schemas.Done:
    """Add the accepted and retyped captions to the model's memory, then check the open rows again."""
    message, left_out = review.teacher.teach()
    review.background.start()
    return schemas.Done(message=message, path=str(review.host.folder), problems=problems(left_out))


@router.delete("/memory/{key}")
def remove_from_memory(review: Current, key: str) -> schemas.Done:
    """Make the model forget one photo. The decision on its row stays."""
    photo = next((photo for photo in review.teacher.photos() if photo.key == key), None)
    if photo is None:
        raise HTTPException(404, "that photo is not in the memory")
    review.teacher.forget({key: None})
    review.background.start()
    return schemas.Done(message=f"Removed {photo.file_name}.", path=str(review.host.folder), problems=[])
