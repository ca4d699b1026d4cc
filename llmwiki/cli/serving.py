"""`hook` and `mcp`: the commands that agents run."""

import sys

import click

from llmwiki.cli.shared import chosen_vault, vault_option


@click.command()
@click.option("--host", metavar="HOST", help="claude-code, codex or dsh, for its size limit and the record.")
@vault_option
def hook(host: str | None) -> None:
    """Answer one agent event from standard input. It always exits with 0.

    `llmwiki install` sets it up, and `llmwiki doctor` shows its failures.
    """
    from llmwiki.hosts.hook import run

    run(sys.argv[1:])


@click.command()
@vault_option
def mcp() -> None:
    """Serve the memory tools over MCP, on standard input and output."""
    from llmwiki.hosts.mcp_server import serve_stdio

    serve_stdio(chosen_vault())
