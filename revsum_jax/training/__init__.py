"""The trainer: optimiser, step, sharding and loop."""
