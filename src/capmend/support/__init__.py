"""Files, this machine, progress and settings."""
