"""`import`."""

from dataclasses import asdict
from pathlib import Path

import click

from llmwiki.cli.shared import common_options, open_vault, print_json, printable, tell
from llmwiki.services.importing import Report, import_conversations
from llmwiki.text.sentences import counted

_MOST_PROBLEMS = 20


@click.command("import")
@click.argument("path", type=click.Path())
@click.option("--dry-run", is_flag=True, help="Count what would be imported, and write nothing.")
@click.option("--idle", is_flag=True, help="Skip files that changed in the last 15 minutes.")
@common_options
def import_(path: str, dry_run: bool, idle: bool, as_json: bool) -> None:
    """Add old conversations to the chronicle, under their own dates.

    PATH is a dsh, Claude Code or Codex log, a ChatGPT or Claude.ai export, or a folder or zip of them.
    Running it again adds only what is new.
    """
    if not path.strip():
        raise click.UsageError("PATH is empty. Name a transcript, an export, or a folder of them.")
    report = import_conversations(open_vault(), Path(path).expanduser(), dry_run, idle)
    if as_json:
        problems = [problem._asdict() for problem in report.problems]
        print_json(asdict(report) | {"problems": problems, "dry_run": dry_run})
    else:
        _print_report(report, dry_run)


def _print_report(report: Report, dry_run: bool) -> None:
    for name, reason in report.problems[:_MOST_PROBLEMS]:
        tell(printable(f"{name}: {reason}"))
    if len(report.problems) > _MOST_PROBLEMS:
        tell(f"...and {len(report.problems) - _MOST_PROBLEMS:,} more, which --json lists.")
    verb = "Would import" if dry_run else "Imported"
    click.echo(f"{verb} {counted(report.imported, 'turn')} from {counted(report.files, 'file')}.")
    left_out = [
        (report.known, "turn", "already there"),
        (report.forgotten, "turn", "forgotten earlier"),
        (report.empty, "turn", "with nothing to keep"),
        (report.unfinished, "turn", "not answered yet"),
        (report.damaged, "record", "cut off, damaged or too large"),
        (report.unknown, "record", "of an unknown type"),
        (report.active_files, "file", "still being written"),
        (report.other_files, "file", "not read as a conversation"),
    ]
    for number, noun, reason in left_out:
        if number:
            click.echo(f"  Skipped {counted(number, noun)} {reason}.")
