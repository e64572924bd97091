"""Caption images, and mend the captions they already have."""
