"""Captions that go with one photo: in its sidecars, or inside it."""
