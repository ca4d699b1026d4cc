"""From conversations to memory, and out of it again: capture, save, forget."""
