"""Two invented conversations about a ferry app, and what an agent is told on the morning after."""

import tempfile
import textwrap
from datetime import datetime
from pathlib import Path

from llmwiki import Wiki

MORNING = datetime(2026, 3, 11, 9, 0)
TURNS = [
    (
        datetime(2026, 3, 9, 10, 0),
        "We decided to use Redis for seat holds.",
        "Seat holds are now Redis keys that expire after 15 minutes.",
    ),
    (
        datetime(2026, 3, 9, 10, 20),
        "From now on, always run the linter before you commit.",
        "Understood.",
    ),
    (
        datetime(2026, 3, 10, 14, 0),
        "We switched to Postgres for seat holds instead of Redis, because a restart lost them.",
        "Moved seat holds to the `holds` table in Postgres.",
    ),
    (
        datetime(2026, 3, 10, 17, 0),
        "The passenger list export crashes on empty rows, please fix it",
        "Fixed `src/export.py`, which now skips empty rows.\n\nNext steps:\n- Cover names with a comma",
    ),
]
QUESTION = "where do we keep seat holds?"


def open_memory(folder: Path) -> Wiki:
    """Estimated token counts need no download. The rest keeps your own cache and settings out of the demo."""
    settings = {
        "context.tokenizer": "estimate",
        "cache.dir": str(folder / "cache"),
        "state.dir": str(folder / "state"),
        "enabled": True,
        "capture.auto": True,
        "inject.auto": True,
        "inject.mode": "context",
        "projects.default": "normal",
        "semantic.enabled": False,
    }
    (folder / "vault").mkdir()
    return Wiki(folder / "vault", settings=settings)


def show(title: str, text: str) -> None:
    print(f"\n{title}\n\n{textwrap.indent(text or '(nothing)', '    ')}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_memory(Path(folder)) as wiki:

        def ask(prompt: str, project: str) -> str:
            return wiki.before_turn(prompt, f"{project}-morning", project=project, now=MORNING).text

        for when, user, assistant in TURNS:
            wiki.capture(user, assistant, f"{when:%A}", when, project="ferrybook")
        print(__doc__)
        show(
            "A new conversation is told where the work stopped, and the rule that was set:",
            wiki.start_conversation("ferrybook-morning", project="ferrybook", now=MORNING),
        )
        show(f'"{QUESTION}" gets the decision as it was changed:', ask(QUESTION, "ferrybook"))
        show('"thanks, commit that" needs no memory:', ask("thanks, commit that", "ferrybook"))
        show(
            "Another project starts, and asks the same question:",
            wiki.start_conversation("bakery-morning", project="bakery", now=MORNING) + ask(QUESTION, "bakery"),
        )


if __name__ == "__main__":
    main()
