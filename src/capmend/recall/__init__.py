"""The matcher, the memory and recalled words."""
