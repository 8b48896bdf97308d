"""The LSTM on NVIDIA GPUs."""
