"""The benchmark: what is timed, the peers, and the check of a new device."""
