"""llmwiki as a Hermes memory provider. It follows Hermes's documentation, and has not been run in Hermes.

Copy it to $HERMES_HOME/plugins/llmwiki-memory/__init__.py, and set `memory.provider` to `llmwiki-memory`.
For the memory tools, add `llmwiki mcp` as an MCP server.
"""

from threading import Thread

from agent.memory_provider import MemoryProvider

from llmwiki import Wiki


class LlmwikiMemory(MemoryProvider):
    @property
    def name(self):
        return "llmwiki-memory"

    def is_available(self):
        return True

    def initialize(self, session_id, **kwargs):
        self.wiki, self.session = Wiki(), session_id
        self.writes = kwargs.get("agent_context", "primary") == "primary"

    def get_tool_schemas(self):
        return []

    def prefetch(self, query, *, session_id=""):
        # No session: that would leave out what earlier turns were given, which Hermes may not keep in its history.
        return self.wiki.before_turn(query).text

    def sync_turn(self, user_content, assistant_content, *, session_id="", messages=None):
        if self.writes:  # On a thread, because Hermes must not be kept waiting.
            turn = {"session": session_id or self.session, "prompt": user_content, "host": "hermes"}
            Thread(target=self.wiki.after_turn, args=[assistant_content], kwargs=turn).start()


def register(ctx):
    ctx.register_memory_provider(LlmwikiMemory())
