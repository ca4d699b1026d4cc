"""Connect OpenCode to llmwiki."""
