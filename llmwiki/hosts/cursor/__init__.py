"""Connect Cursor to llmwiki."""
