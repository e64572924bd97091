"""Careful editing: the smallest change that the image supports."""
