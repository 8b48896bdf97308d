"""The run folder: its format, checkpoints and metrics."""
