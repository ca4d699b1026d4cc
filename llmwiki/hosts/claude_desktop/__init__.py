"""Connect Claude Desktop to llmwiki."""
