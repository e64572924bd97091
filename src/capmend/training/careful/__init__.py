"""Training the cloze model that checking uses."""
