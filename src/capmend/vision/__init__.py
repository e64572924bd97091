"""Image loading, encoders and the feature store."""
