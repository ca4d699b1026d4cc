"""`init`, `index`, `config` and `completion`."""

import time
from typing import Any

import click
from click.shell_completion import get_completion_class

from llmwiki import services
from llmwiki.cli.shared import (
    as_typed,
    chosen_vault,
    common_options,
    open_vault,
    print_json,
    tell,
    vault_option,
)
from llmwiki.config.keys import KEYS
from llmwiki.services.setup import VAULT_FILE, Settings, settings_of, user_file
from llmwiki.text.sentences import counted


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@common_options
def init(folder: str | None, as_json: bool) -> None:
    """Create a vault in FOLDER, or add what an existing one lacks.

    Nothing is overwritten.
    """
    vault, created = services.setup.init(folder or chosen_vault())
    if as_json:
        return print_json({"vault": str(vault), "created": created})
    click.echo(f"Added {len(created)} files and folders to {vault}." if created else f"{vault} is already complete.")
    if vault != settings_of(None).vault:
        tell(f'To make it your default vault: llmwiki config set vault.path "{vault}"')
    return None


@click.command()
@click.option("--rebuild", is_flag=True, help="Discard the index first.")
@common_options
def index(rebuild: bool, as_json: bool) -> None:
    """Update the index now. Other commands do so as needed."""
    vault, started = open_vault(), time.monotonic()
    changes = services.indexing.sync(vault, rebuild)
    if as_json:
        return print_json(changes)
    if not any(changes.values()):
        return click.echo(f"The index is up to date, with {counted(services.notes.stats(vault)['notes'], 'note')}.")
    summary = f"Indexed {counted(changes['changed'], 'note')} and removed {changes['removed']}"
    summary += f", and embedded {counted(changes['embedded'], 'text')}," if changes["embedded"] else ""
    return click.echo(f"{summary} in {time.monotonic() - started:.1f} s.")


@click.group(invoke_without_command=True)
@common_options
@click.pass_context
def config(ctx: click.Context, as_json: bool) -> None:
    """Show the settings and their sources, or change one."""
    if ctx.invoked_subcommand:
        return
    settings = _settings()
    if as_json:
        print_json({key: {"value": _value(settings, key), "source": settings.sources[key]} for key in KEYS})
        return
    for key, source in settings.sources.items():
        origin = "" if source == "default" else click.style(f"  ({source})", dim=True)
        click.echo(f"{key:<26} {as_typed(_value(settings, key))}{origin}".rstrip())
    tell(f"\nYour settings file: {user_file()}")
    for unused in settings.unused:
        tell(unused)


@config.command("get")
@click.argument("key", type=click.Choice(list(KEYS)), metavar="KEY")
@vault_option
def get_setting(key: str) -> None:
    """Print one setting."""
    click.echo(as_typed(_value(_settings(), key)))


@config.command("set", context_settings={"ignore_unknown_options": True})  # So that -1 is a value.
@click.argument("key", type=click.Choice(list(KEYS)), metavar="KEY")
@click.argument("value")
@click.option("--in-vault", is_flag=True, help=f"Write to the vault's {VAULT_FILE}, not to your own settings file.")
@vault_option
def set_setting(key: str, value: str, in_vault: bool) -> None:
    """Change one setting, keeping the file's comments."""
    path = services.setup.change_setting(chosen_vault(), key, value, in_vault)
    click.echo(f"Set {key} in {path}.")
    settings = settings_of(None if key == "vault.path" else chosen_vault())
    if settings.sources[key] not in (str(path), "default"):
        tell(f"It is overridden by {settings.sources[key]}.")
    elif key == "vault.path" and not settings.vault.is_dir():
        tell(f"There is no folder at {settings.vault} yet. Check the path, or create it with `llmwiki init`.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the completion script for SHELL.

    For bash, add to ~/.bashrc: eval "$(llmwiki completion bash)"
    """
    if script := get_completion_class(shell):
        click.echo(script(ctx.find_root().command, {}, "llmwiki", "_LLMWIKI_COMPLETE").source())


def _settings() -> Settings:
    return settings_of(chosen_vault(), must_exist=bool(chosen_vault()))


def _value(settings: Settings, key: str) -> Any:
    return "(hidden)" if key.endswith("api_key") and settings[key] else settings[key]
