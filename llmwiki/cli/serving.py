"""`hook`, `mcp` and `serve`: the commands that answer other programs. Each loads only its own server."""

import json
import os
import sys

import click

from llmwiki.cli.shared import Command, chosen_vault, open_vault, read_stdin
from llmwiki.cli.terminal import tell
from llmwiki.opening import VaultHandle

_PLUGIN_TOOLS = ("memory_search", "memory_read", "memory_save", "memory_update", "memory_off_record")


@click.command(cls=Command)
@click.option("--host", metavar="HOST", help="The agent, as `install` names it, for its size limit and the record.")
def hook(host: str | None) -> None:
    """Answer one agent event from standard input. It always exits with 0.

    `llmwiki install` sets it up, and `llmwiki doctor` shows its failures.
    """
    # This is only its help. `__main__` runs the hook, without loading click.


@click.command(cls=Command)
@click.option("--hooked", is_flag=True, help="Offer only the tools that an agent with hooks needs.")
def mcp(hooked: bool) -> None:
    """Serve the memory tools over MCP, on standard input and output."""
    import pydantic

    # The MCP library defines hundreds of messages, of which a server meets a dozen.
    pydantic.BaseModel.model_config["defer_build"] = True
    from llmwiki.integration.mcp_server import serve_stdio

    serve_stdio(chosen_vault(), hooked)


@click.command(hidden=True, cls=Command)
@click.argument("name", type=click.Choice(_PLUGIN_TOOLS), metavar="NAME")
@click.option("--project", metavar="FOLDER", help="Where the agent works.")
def tool(name: str, project: str | None) -> None:
    """Run a memory tool for a plugin, with its arguments as JSON on standard input."""
    from llmwiki.integration.tools import Tools

    click.echo(Tools(open_vault(), project, {}).call(name, json.loads(read_stdin())))


@click.command(hidden=True, cls=Command)
def worker() -> None:
    """Answer hooks until standard input closes, for a plugin whose agent starts no `llmwiki mcp`."""
    from llmwiki.integration.worker import standing_by

    with standing_by(VaultHandle(chosen_vault())):
        sys.stdin.buffer.read()
    os._exit(0)


@click.command(cls=Command)
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where to listen.")
@click.option("--open", "browse", is_flag=True, help="Open the page in your browser.")
def serve(port: int, host: str, browse: bool) -> None:
    """Serve the web page, a JSON API and MCP, until Ctrl+C.

    It prints the page's address, which holds your token. While it runs, hooks answer sooner.
    """
    from llmwiki.web.server import run

    def ready(address: str) -> None:
        click.echo(address)
        tell("Open that address in a browser. It holds your token, so keep it to yourself. Ctrl+C stops the server.")
        if browse:
            click.launch(address)

    run(chosen_vault(), host, port, ready)
