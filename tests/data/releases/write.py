"""Write a vault, a saved preview and a backup in every stored format, for later releases to open.

Run it once for a release, with a temporary HOME: python tests/data/releases/write.py
"""

import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from llmwiki import Wiki, __version__

RELEASE = Path(__file__).with_name(__version__)
VAULT = RELEASE / "vault"
STORYLINE = "id", "title", "description", "status", "project", "parent", "fork_from", "turn_ids"
SUMMARY = "The timetable export waited on a stale lock, which was removed."
TRACE = [{"name": "Bash", "arguments": {"command": "make export"}, "result": "waiting for the lock\n" * 120}] * 2


def run(*arguments):
    subprocess.run([sys.executable, "-m", "llmwiki", "--vault", VAULT, *arguments], check=True)


def capture(wiki, day, hour, user, assistant, **more):
    when = datetime(2026, 3, day, hour, 5, 47)
    return wiki.capture(user, assistant, f"day-{day}", when, project="ferry", host="dsh", **more)


def model(messages):
    return SUMMARY if "END OF RECORD" in messages[-1]["content"] else '{"facts": []}'


def write(wiki):
    capture(wiki, 2, 9, "We decided to run background jobs on Celery.", "Added Celery and one worker.")
    capture(wiki, 2, 10, "Remember that staging is wiped every Sunday.", "Noted.")
    capture(wiki, 2, 11, "How do I show <b>50%%</b>?\n## 12:00 (session: x)", "用 `\x1b[1m`:\n\n```js\nbold()\n```")
    wiki.curate(apply=True)
    capture(wiki, 3, 9, "We decided to run background jobs on Postgres instead of Celery.", "Moved the jobs.")
    wiki.curate(apply=True)
    answer = "The timetable export waited on a stale lock. I removed it."
    capture(wiki, 3, 10, "Why does the timetable export hang?", answer, tools=TRACE)
    wiki.curate(apply=True, llm=model)

    old = wiki.save("Seat holds", "A seat is held for ten minutes.", "decision", ["booking"])
    wiki.save("Seat holds", "A seat is held for fifteen minutes.", "decision", ["booking"], supersedes=old)
    wiki.save("Winter pier", "Boats leave from the winter pier.", "entity", expires="2026-03-31")
    wiki.save("Slip", "Saved by mistake.")
    wiki.rollback()
    wiki.forget(capture(wiki, 3, 11, "Where is the spare key to the ticket office?", "Under the blue buoy.").id)
    capture(wiki, 4, 9, "Remember that the harbour office closes at noon on Fridays.", "Noted.")


if __name__ == "__main__":
    RELEASE.mkdir()
    run("init")
    with Wiki(VAULT, settings={"curate.distil": True, "semantic.enabled": False}) as opened:
        write(opened)
        stored = {
            "turns": [vars(turn) | {"when": turn.when.isoformat()} for turn in opened.turns()],
            "storylines": [{name: getattr(one, name) for name in STORYLINE} for one in opened.storylines()],
            "history": [[change.id, change.summary, change.paths, change.undoes] for change in opened.history()],
        }
    (RELEASE / "stored.json").write_text(json.dumps(stored, indent=1, ensure_ascii=False) + "\n", "utf-8")
    run("curate", "--save", RELEASE / "preview.json")
    run("backup", "export", RELEASE / "backup.zip")
