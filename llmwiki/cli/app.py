"""The command group, and the one place where failures become messages."""

import gc
import io
import sys
from importlib import import_module

import click

from llmwiki import __version__
from llmwiki.cli.shared import vault_option
from llmwiki.errors import InputError, LlmwikiError, escaped

# Each command, under what a person wants to do, with its module. That loads only when one of its commands runs.
_GROUPS = {
    "Set up": {
        **dict.fromkeys(["install", "uninstall", "doctor"], "connecting"),
        **dict.fromkeys(["init", "config", "index", "completion"], "setting_up"),
    },
    "See what your agent is told": {"log": "log", "rules": "rules", "project": "projects", "serve": "serving"},
    "Look something up": {
        **dict.fromkeys(["recall", "search", "show"], "reading"),
        "map": "mapping",
        **dict.fromkeys(["graph", "health", "stats"], "inspecting"),
    },
    "Add to memory": {
        "import": "importing",
        "ingest": "ingesting",
        **dict.fromkeys(["save", "update", "capture"], "writing"),
        "curate": "curating",
    },
    "Remove and undo": {
        **dict.fromkeys(["forget", "clear"], "writing"),
        **dict.fromkeys(["history", "rollback", "backup"], "recovering"),
    },
    "For agents to run": dict.fromkeys(["hook", "mcp", "tool", "worker"], "serving"),
}
_MODULES = {name: module for group in _GROUPS.values() for name, module in group.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        commands = vars(import_module(f"llmwiki.cli.{_MODULES[cmd_name]}")).values()
        return next(item for item in commands if isinstance(item, click.Command) and item.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for title, group in _GROUPS.items():
            listed = [(name, one) for name in group if (one := self.get_command(ctx, name)) and not one.hidden]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(120)) for name, one in listed])

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except LlmwikiError as error:
            failure = click.UsageError if isinstance(error, InputError) else click.ClickException
            raise failure(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone.
        except OSError as error:
            raise click.ClickException(escaped(f"{error.strerror or error}: {error.filename or 'see above'}")) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="llmwiki")
@vault_option
def llmwiki() -> None:
    """Long-term memory for AI agents, kept as plain Markdown in an Obsidian vault."""


def run() -> None:
    # Notes are UTF-8, whatever the console or a pipe claims to be.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    gc.set_threshold(50_000)  # Start-up and indexing make many objects and few cycles.
    llmwiki(prog_name="llmwiki")
