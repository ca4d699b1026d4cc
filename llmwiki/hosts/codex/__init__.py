"""Connect Codex to llmwiki."""
