"""Time an exported map of 5,000 turns in Chromium, from opening the file until a click has shown a card."""

import json
import random
import sys
import time
from datetime import datetime, timedelta
from functools import partial
from html import escape
from pathlib import Path

from harness import arguments, medians, scratch
from playwright.sync_api import sync_playwright

from llmwiki.web.export import map_page

TESTS = Path(__file__).parent.parent
TURNS, RUNS, MOST_SECONDS = 5000, 7, 1.0
TYPES = ["question", "decision", "feature", "bugfix", "refactor", "research"]
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def invented_map(storyline_count):
    """A year of work, interleaved among the five latest storylines. A third of them are forks."""
    chance = random.Random(7)
    month = [json.loads(line) for line in (TESTS / "data/months/first.jsonl").read_text("utf-8").splitlines()]
    storylines, cards = [], {}
    for number in range(TURNS):
        said = chance.choice(month)
        line = chance.choice(storylines[-5:]) if storylines else None
        if number % (TURNS // storyline_count) == 0:
            parent = line if chance.random() < 1 / 3 else None
            line = {"id": f"s{number}", "title": said["topic"], "description": said["user"][:100], "nodes": []}
            line |= {"status": "in progress", "project": said["project"]}
            line |= {"parent": parent and parent["id"], "fork_from": parent and parent["nodes"][-1]["id"]}
            storylines.append(line)
        when = datetime(2026, 1, 1, 9) + timedelta(days=number // 15, minutes=number % 15 * 20)
        node = {"id": f"t{number}", "when": when.isoformat(), "type": chance.choice(TYPES)}
        line["nodes"].append(node | {"label": said["user"][:60], "session": str(when.date())})
        answer = f"<p>{escape(said['assistant'])}</p>" * 6
        cards[node["id"]] = node | {"question": said["user"], "answer_html": answer, "path": "day.md"}
    return map_page({"storylines": storylines}, cards)


def seconds_to_card(browser, file):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(file.as_uri())
        page.mouse.click(150, 120)  # The first storyline's title.
        page.evaluate(PAINTED)
        shown = page.evaluate("document.querySelector('.map-card-answer')?.checkVisibility()")
        took = time.perf_counter() - started
    if not shown:
        raise SystemExit("the click opened no card")
    return took


if __name__ == "__main__":
    arguments(__doc__, data=False).parse_args()
    sys.path.append(str(TESTS.parent))
    from tests.support.browser import CHROMIUM, launch

    if not CHROMIUM:
        raise SystemExit("Chromium is not on PATH. On Debian, run `apt-get install chromium`.")
    slowest = 0
    with scratch() as folder, sync_playwright() as playwright, launch(playwright) as chromium:
        for count in (5, 250, 2500):
            file = folder / "map.html"
            file.write_text(invented_map(count), "utf-8")
            (took,) = medians(RUNS, partial(seconds_to_card, chromium, file))
            print(f"{TURNS:,} turns in {count:,} storylines ({file.stat().st_size / 1e6:.1f} MB): {took * 1000:.0f} ms")
            slowest = max(slowest, took)
    if slowest > MOST_SECONDS:
        raise SystemExit("a map of 5,000 turns must be interactive within 1 s")
