"""Long runs of `caption` and `edit`: resumable, in one process or on Ray."""
