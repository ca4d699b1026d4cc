"""Rewrite the generated part of docs/cli.md and docs/settings.md from the code. `make docs` runs this."""

from collections.abc import Iterator
from pathlib import Path

import click

from llmwiki.cli.app import llmwiki
from llmwiki.config.keys import KEYS

MARKER = "<!-- `make docs` writes everything below this line. -->\n"


def commands(
    command: click.Command = llmwiki, name: str = "llmwiki", parent: click.Context | None = None
) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), child, context)


def settings() -> Iterator[str]:
    yield "\n| Key | Default | Meaning | A vault may set it |\n| --- | --- | --- | --- |\n"
    for name, key in KEYS.items():
        default = ", ".join(key.default) if isinstance(key.default, tuple) else str(key.default)
        default = default.lower() if isinstance(key.default, bool) else default
        by_vault = "No" if key.private else "Only to narrow" if key.narrow else "Yes"
        yield f"| `{name}` | {f'`{default}`' if default else ''} | {key.meaning} | {by_vault} |\n"


def pages() -> Iterator[tuple[Path, str]]:
    """Each page, and the text that it should have."""
    for name, reference in (("cli.md", commands()), ("settings.md", settings())):
        path = Path(__file__).with_name(name)
        introduction = path.read_text("utf-8").partition(MARKER)[0]
        yield path, introduction + MARKER + "".join(reference)


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text, "utf-8", newline="\n")
