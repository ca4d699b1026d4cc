"""`install`, `uninstall` and `doctor`: connect an agent, and find out why it does not remember."""

import os
import sys

import click

from llmwiki import services
from llmwiki.cli.shared import (
    ProgressBar,
    chosen_vault,
    common_options,
    open_vault,
    options,
    print_diff,
    print_json,
    printable,
    tell,
    vault_option,
)
from llmwiki.config.keys import variable
from llmwiki.hosts.install import HOSTS, host_named
from llmwiki.hosts.install.plan import this_program
from llmwiki.model import Edit
from llmwiki.services.opening import OpenVault
from llmwiki.text.scrub import with_short_home
from llmwiki.text.sentences import counted

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}

_host_options = options(
    click.argument("host", type=click.Choice(HOSTS, case_sensitive=False), metavar="HOST"),
    click.option("--dry-run", is_flag=True, help="Only show the change."),
    click.option("--yes", "-y", is_flag=True, help="Ask nothing."),
    vault_option,
)


@click.command(epilog=f"HOST is one of {', '.join(HOSTS)}.")
@_host_options
def install(host: str, dry_run: bool, yes: bool) -> None:
    """Connect an agent.

    It shows the change to the agent's settings, backs each file up, and builds the index.
    It lists the folders that the agent will be able to read, and lets you close some.
    With --vault, the agent always uses that vault. Otherwise it follows your settings.
    """
    vault = open_vault()  # A mistyped vault is refused before any file changes.
    launch = this_program(chosen_vault())
    edits = host_named(host).install(launch)
    tell(printable(services.scopes.describe_folders(vault)))
    if sys.stdin.isatty() and not (yes or dry_run):
        vault = _offer_to_close_folders(vault)
    _change(edits, dry_run, f"{host} is already connected.")
    if dry_run:
        return
    if edits:
        next_step = getattr(host_named(host), "NEXT_STEP", "Restart it to load the change.")
        tell(f"Connected {host} to {with_short_home(str(vault.root))}. {next_step}")
    if not launch.vault and os.environ.get(name := variable("vault.path")):
        tell(f"That vault comes from {name}, which {host} may not see. To fix it in place, install with --vault.")
    services.indexing.sync(vault)
    tell("The index is ready. `llmwiki doctor` checks the connection.")


@click.command()
@_host_options
def uninstall(host: str, dry_run: bool, yes: bool) -> None:
    """Remove llmwiki from an agent's settings. Your notes stay."""
    edits = host_named(host).uninstall()
    _change(edits, dry_run, f"{host} is not connected, so nothing changed.")
    if edits and not dry_run:
        tell(f"Disconnected {host}. Restart it to load the change. Your notes are untouched.")


@click.command()
@common_options
def doctor(as_json: bool) -> None:
    """Check every step from the vault to the agent, and say how to fix each failure.

    It exits with 1 if a check fails.
    """
    from llmwiki.hosts.doctor import examine

    ctx, bar = click.get_current_context(), ProgressBar()
    ctx.call_on_close(bar.stop)
    checks = list(examine(chosen_vault(), bar))
    failures = sum(check.status == "failure" for check in checks)
    if as_json:
        print_json({"ok": not failures, "checks": [check._asdict() for check in checks]})
    else:
        for name, status, detail, fix in checks:
            click.echo(f"{click.style(f'{status:8}', fg=_COLOURS[status])} {name:15} {printable(detail)}")
            if fix:
                click.echo(f"{'':25}Fix: {printable(fix)}")
        tell(f"{counted(failures, 'check')} failed." if failures else "No check failed.")
    ctx.exit(1 if failures else 0)


def _offer_to_close_folders(vault: OpenVault) -> OpenVault:
    question = "Folders to close to agents, separated by commas (Enter for none)"
    while typed := click.prompt(question, default="", show_default=False, err=True).strip():
        closed = [*vault.settings["agent.exclude"], *typed.split(",")]
        services.setup.change_setting(chosen_vault(), "agent.exclude", closed, in_vault=False)
        tell(printable(services.scopes.describe_folders(vault := open_vault())))
    return vault


def _change(edits: list[Edit], dry_run: bool, if_none: str) -> None:
    from llmwiki.hosts.install.applying import apply
    from llmwiki.hosts.install.preview import diff

    for edit in edits:
        print_diff(diff(edit))
    if not edits:
        tell(if_none)
    elif dry_run:
        tell("This was a dry run, so nothing changed.")
    else:
        for backup in apply(edits):
            tell(f"Backup: {with_short_home(str(backup))}")
