"""The cloze model: how well each word suits its sentence and its image, and what would suit better."""
