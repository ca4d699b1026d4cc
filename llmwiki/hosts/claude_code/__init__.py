"""Connect Claude Code to llmwiki."""
