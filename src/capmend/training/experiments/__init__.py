"""The papers' tables, run on any data set."""
