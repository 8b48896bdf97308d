"""Hugging Face checkpoints of BERT, RoBERTa and Longformer, read without `transformers`."""
