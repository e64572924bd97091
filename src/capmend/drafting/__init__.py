"""Writing captions, and rewriting them."""
