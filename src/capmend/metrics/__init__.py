"""Caption metrics, as coco-caption computes them."""
