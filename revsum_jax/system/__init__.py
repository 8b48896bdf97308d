"""The machine: storage, the cache, progress bars, and files and pages that are safe to write."""
