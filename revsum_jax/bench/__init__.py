"""Step timing, the stock Flax peer, and the check of a new device."""
