"""The command group, and the one place where failures become messages."""

import atexit
import gc
import io
import sys
from importlib import import_module

import click

from llmwiki import __version__
from llmwiki.cli.shared import Group
from llmwiki.errors import InputError, LlmwikiError, escaped

# The commands, by what a person wants to do and then by module. A module loads only when one of its commands runs.
_GROUPS = {
    "Set up": {"connecting": "install uninstall doctor", "setting_up": "init config index completion"},
    "See what your agent is told": {
        "inspecting": "log",
        "memos": "memos rules share",
        "projects": "project",
        "serving": "serve",
    },
    "Look something up": {"reading": "recall search", "inspecting": "show map graph health stats"},
    "Add to memory": {"importing": "import ingest", "writing": "save update capture", "curating": "curate"},
    "Remove and undo": {"writing": "forget clear", "recovering": "history rollback backup"},
    "For agents to run": {"serving": "hook mcp tool worker"},
}
_MODULES = {name: module for group in _GROUPS.values() for module, names in group.items() for name in names.split()}


class _Commands(Group):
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
            names = " ".join(group.values()).split()
            listed = [(name, one) for name in names if (one := self.get_command(ctx, name)) and not one.hidden]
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
def llmwiki() -> None:
    """Long-term memory for AI agents, kept as plain Markdown in an Obsidian vault."""


def run() -> None:
    # Notes are UTF-8, whatever the console or a pipe claims to be.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    atexit.register(gc.freeze)  # Spares Python a last search for cycles among all that is loaded.
    llmwiki(prog_name="llmwiki")
