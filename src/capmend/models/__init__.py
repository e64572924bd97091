"""Backbones, the recall head, the editors and ensembles."""
