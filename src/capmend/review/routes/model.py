"""Routes that caption and mend an image that is not in the collection."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request

from capmend.results import Caption, Edited
from capmend.review import schemas
from capmend.review.guard import MAX_UPLOAD
from capmend.review.routes.context import BINARY, Current

_UPLOAD = {
    "requestBody": {
        "description": f"The image file's bytes, up to {MAX_UPLOAD // 2**20} MB.",
        "required": True,
        "content": {"application/octet-stream": BINARY},
    }
}


async def _upload(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the image's bytes as the whole body, not as a form")
    return await request.body()


Upload = Annotated[bytes, Depends(_upload)]

router = APIRouter(tags=["model"])


@router.post("/caption", openapi_extra=_UPLOAD)
def caption(review: Current, image: Upload, options: Annotated[schemas.CaptionOptions, Query()]) -> Caption:
    """Caption an image."""
    return review.ask(lambda model: model.caption([image], **options.keywords()))


@router.post("/edit", openapi_extra=_UPLOAD)
def edit(review: Current, image: Upload, options: Annotated[schemas.EditOptions, Query()]) -> Edited:
    """Mend an image's caption."""
    return review.ask(lambda model: model.edit([image], [options.caption], **options.keywords()))
