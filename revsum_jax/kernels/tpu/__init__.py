"""The LSTM on TPUs."""
