"""Tokenizer, vocabulary and word diff."""
