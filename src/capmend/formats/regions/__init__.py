"""Region features that another tool extracted, and their import into a feature store."""
