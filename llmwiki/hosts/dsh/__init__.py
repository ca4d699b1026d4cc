"""Connect DeepSeek Harness to llmwiki."""
