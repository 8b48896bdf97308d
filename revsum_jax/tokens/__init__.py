"""From text to ids and vectors."""
