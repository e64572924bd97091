"""The model folder and its weights."""
