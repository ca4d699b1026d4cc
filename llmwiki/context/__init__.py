"""From ranked passages to the block that a model gets."""
