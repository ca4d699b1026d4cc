"""Vectors for the semantic strategy. Only `keys` and `store` load without the `semantic` extra."""
