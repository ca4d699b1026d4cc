"""From chronicles to proposed edits of the curated folders."""
