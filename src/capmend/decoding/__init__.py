"""Teacher forcing, sampling and beam search, written once for every decoder."""
