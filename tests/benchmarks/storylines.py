"""How well rules alone sort labelled turns into storylines, and how long that takes on a large vault."""

import json
import statistics
import time
from collections import Counter
from datetime import datetime, timedelta
from itertools import count, islice
from math import comb
from pathlib import Path

from harness import LLMWIKI, arguments, scratch, seconds

from llmwiki import Wiki

MONTH = Path(__file__).parents[1] / "data/months/first.jsonl"


def rows_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def capture(wiki, row, when=None):
    when = when or datetime.fromisoformat(row["when"])
    return wiki.capture(row["user"], row["assistant"], row.get("session"), when, project=row.get("project"))


def pairs(labels):
    return sum(comb(size, 2) for size in Counter(labels).values())


def quality(vault, rows):
    """Over all pairs of turns. A turn that capture does not keep counts as a storyline of its own."""
    vault.mkdir()
    with Wiki(vault) as wiki:
        turns = [capture(wiki, row) for row in rows]
        storylines = wiki.storylines()
    homes = {turn_id: storyline.id for storyline in storylines for turn_id in storyline.turn_ids}
    found, topics = [homes[turn.id] if turn else place for place, turn in enumerate(turns)], [r["topic"] for r in rows]
    right = pairs(zip(found, topics, strict=True))
    precision, recall, f1 = right / pairs(found), right / pairs(topics), 2 * right / (pairs(found) + pairs(topics))
    sizes = f"{len(rows)} turns, {len(set(topics))} topics, {len(storylines)} storylines"
    return f"F1 {f1:.3f}, precision {precision:.3f}, recall {recall:.3f} ({sizes})"


def timed(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def speed(vault, rows, size):
    """The labelled turns, repeated in sessions of their own, at 72 turns a day."""
    vault.mkdir()
    repeats = (row | {"session": f"{lap}-{row.get('session')}"} for lap in count() for row in rows)
    stream = ((row, datetime(2024, 1, 1) + timedelta(minutes=20 * place)) for place, row in enumerate(repeats))
    with Wiki(vault) as wiki:

        def after_a_turn(timer):
            capture(wiki, *next(stream))
            return timer()

        for row, when in islice(stream, size):
            capture(wiki, row, when)
        time.sleep(3)  # Files that were written a moment ago are read again each time.
        print(f"Full build of {len(wiki.turns()):,} turns: {timed(wiki.storylines):.2f} s")
        timers = {
            "Nothing new": lambda: timed(wiki.storylines),
            "One new turn": lambda: after_a_turn(lambda: timed(wiki.storylines)),
            "One new turn, `llmwiki map`": lambda: after_a_turn(lambda: seconds(LLMWIKI, "--vault", vault, "map")),
        }
        for name, timer in timers.items():
            print(f"{name}: {statistics.median(timer() for _ in range(7)) * 1000:.0f} ms")
        print(f"DEV_LOG.json: {(vault / 'DEV_LOG.json').stat().st_size / 1e6:.1f} MB")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--turns", type=int, default=5000, help="the size of the timed vault, or 0 for none")
    options = parser.parse_args()
    sets = {"conversations": rows_of(options.data / "storylines/turns.jsonl"), "month": rows_of(MONTH)}
    with scratch() as folder:
        for name, rows in sets.items():
            print(f"{name}: {quality(folder / name, rows)}")
        if options.turns:
            speed(folder / "large", [row for rows in sets.values() for row in rows], options.turns)


if __name__ == "__main__":
    main()
