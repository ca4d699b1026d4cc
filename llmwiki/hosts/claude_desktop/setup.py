"""Claude Desktop: the MCP server alone."""

from platformdirs import user_config_path

from llmwiki.hosts.install.servers import ServerTable

_SERVERS = ServerTable(lambda: user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json")
install, uninstall, installed = _SERVERS.add, _SERVERS.remove, _SERVERS.find
