"""A run folder, opened for prediction."""
