"""The papers' figures, drawn for any photo."""

from capmend.review.figures.sheet import draw_explanation, figure_format

__all__ = ["draw_explanation", "figure_format"]
