"""`init`, `index`, `config` and `completion`."""

import time
from pathlib import Path
from typing import Any

import click
from click.shell_completion import get_completion_class

from llmwiki.cli.shared import chosen_vault, common_options, counted, open_wiki, print_json, tell, vault_option
from llmwiki.config.keys import KEYS
from llmwiki.config.settings import VAULT_FILE, Settings, user_file
from llmwiki.errors import InputError
from llmwiki.vault.layout import lay_template


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@common_options
def init(folder: str | None, as_json: bool) -> None:
    """Create a vault in FOLDER, or add what an existing one lacks.

    Nothing is overwritten.
    """
    vault = Settings({"vault.path": folder or chosen_vault()}).vault
    created = lay_template(vault)
    if as_json:
        return print_json({"vault": str(vault), "created": created})
    click.echo(f"Added {len(created)} files and folders to {vault}." if created else f"{vault} is already complete.")
    if vault != Settings({}).vault:
        tell(f'To make it your default vault: llmwiki config set vault.path "{vault}"')
    return None


@click.command()
@click.option("--rebuild", is_flag=True, help="Discard the index first.")
@common_options
def index(rebuild: bool, as_json: bool) -> None:
    """Update the index now. Other commands do so as needed."""
    wiki, started = open_wiki(), time.monotonic()
    changes = wiki.sync(rebuild=rebuild)
    if as_json:
        return print_json(changes)
    summary = f"Indexed {counted(changes['changed'], 'note')} and removed {changes['removed']}"
    return click.echo(f"{summary} in {time.monotonic() - started:.1f} s.")


@click.group(invoke_without_command=True)
@common_options
@click.pass_context
def config(ctx: click.Context, as_json: bool) -> None:
    """Show the settings in force and where each comes from, or change one."""
    if ctx.invoked_subcommand:
        return
    settings = _settings()
    if as_json:
        print_json({key: {"value": _value(settings, key), "source": settings.sources[key]} for key in KEYS})
        return
    for key, source in settings.sources.items():
        origin = "" if source == "default" else click.style(f"  ({source})", dim=True)
        click.echo(f"{key:<26} {_as_typed(_value(settings, key))}{origin}".rstrip())
    tell(f"\nYour settings file: {user_file()}")


@config.command("get")
@click.argument("key", type=click.Choice(list(KEYS)), metavar="KEY")
@vault_option
def get_setting(key: str) -> None:
    """Print one setting."""
    click.echo(_as_typed(_value(_settings(), key)))


@config.command("set")
@click.argument("key", type=click.Choice(list(KEYS)), metavar="KEY")
@click.argument("value")
@click.option("--in-vault", is_flag=True, help=f"Write to the vault's {VAULT_FILE}, not to your own settings file.")
@vault_option
def set_setting(key: str, value: str, in_vault: bool) -> None:
    """Change one setting, keeping the file's comments."""
    from llmwiki.config.editing import set_in_file

    if in_vault and KEYS[key].private:
        raise InputError(f"A vault cannot set {key}. Leave out --in-vault.")
    path: Path = _settings().vault / VAULT_FILE if in_vault else user_file()
    set_in_file(path, key, value)
    click.echo(f"Set {key} in {path}.")
    if (source := Settings({} if key == "vault.path" else {"vault.path": chosen_vault()}).sources[key]) != str(path):
        tell(f"It is overridden by {source}.")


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
    settings = Settings({"vault.path": chosen_vault()})
    if chosen_vault():
        settings.require_vault()
    return settings


def _value(settings: Settings, key: str) -> Any:
    return "(hidden)" if key.endswith("api_key") and settings[key] else settings[key]


def _as_typed(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
