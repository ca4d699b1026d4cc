"""From a prompt to ranked passages: one file per strategy, fused by reciprocal rank."""
