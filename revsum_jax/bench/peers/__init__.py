"""What users would otherwise run. The PyTorch modules need the `bench` extra."""
