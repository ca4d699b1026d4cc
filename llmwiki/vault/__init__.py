"""The only code that touches notes: scanning, parsing, resolving links and writing."""
