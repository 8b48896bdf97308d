"""From records to splits, token arrays and batches."""
