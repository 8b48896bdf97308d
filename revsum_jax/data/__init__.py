"""From review files to batches: records, a vocabulary, token arrays, a plan and a feed."""
