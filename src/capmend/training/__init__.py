"""Recipes, the training loop, objectives and drafts."""
