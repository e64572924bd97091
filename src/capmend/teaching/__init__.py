"""The live memory: what a model is taught by example, with no training."""
