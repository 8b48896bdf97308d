"""Set-up, step and loop. `experiment.py` has the stages in their order."""
