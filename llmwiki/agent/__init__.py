"""What memory does around each turn of an agent's conversation."""
