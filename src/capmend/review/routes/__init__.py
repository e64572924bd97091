"""The JSON API."""

from fastapi import APIRouter

from capmend.review.routes import decisions, model, results, rows
from capmend.review.routes.context import Review
from capmend.review.schemas import Problem

__all__ = ["Review", "router"]

router = APIRouter(
    prefix="/api",
    responses={"default": {"model": Problem, "description": "The request was refused, or failed."}},
    generate_unique_id_function=lambda route: route.name,
)
for part in (rows, decisions, results, model):
    router.include_router(part.router)
