"""The papers' figures, drawn for any photo."""
