"""From a user's file to clean records. Nothing here imports JAX."""
