"""The command group, and the one place where failures become messages."""

import gc
import io
import sys
from importlib import import_module

import click

from llmwiki import __version__
from llmwiki.cli.shared import vault_option
from llmwiki.errors import InputError, LlmwikiError, escaped

# Each module loads only when one of its commands runs.
_MODULES = {
    "reading": ("recall", "search", "show"),
    "writing": ("capture", "save", "update", "forget", "clear"),
    "projects": ("project",),
    "rules": ("rules",),
    "log": ("log",),
    "curating": ("curate",),
    "mapping": ("map",),
    "recovering": ("history", "rollback", "backup"),
    "importing": ("import",),
    "ingesting": ("ingest",),
    "connecting": ("install", "uninstall", "doctor"),
    "serving": ("hook", "mcp", "tool", "worker", "serve"),
    "inspecting": ("graph", "health", "stats"),
    "setting_up": ("init", "index", "config", "completion"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _MODULES.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _MODULES.items():
            if cmd_name in names:
                commands = vars(import_module(f"llmwiki.cli.{module}")).values()
                return next(item for item in commands if isinstance(item, click.Command) and item.name == cmd_name)
        return None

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
