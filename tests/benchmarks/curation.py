"""Time `curate --apply` with the rules over 10,000 turns, and then a run with nothing new, as whole processes."""

import json
import re
from datetime import datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

from harness import LLMWIKI, arguments, medians, scratch, seconds

from llmwiki import Wiki

TURNS, TURNS_A_DAY, MONTHS_A_PROJECT = 10_000, 30, 6
MOST_SECONDS, MOST_IDLE_SECONDS = 20, 1
MONTH = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/months/first.jsonl").read_text("utf-8").splitlines()
]


def fill(wiki):
    """The month over and over. Each round gets words of its own, or its facts would be dropped as repeats."""
    for number, row in enumerate(islice(cycle(MONTH), TURNS)):
        month = number // len(MONTH)
        user, answer = (re.sub(r"\b[a-z]{9,}\b", rf"\g<0>{month}", row[side]) for side in ("user", "assistant"))
        when = datetime(2025, 1, 1, 9) + timedelta(days=number // TURNS_A_DAY, minutes=number % TURNS_A_DAY)
        project = f"{row['project']}-{month // MONTHS_A_PROJECT}"
        wiki.capture(user, answer, f"{row['session']}-{month}", when, project=project)


if __name__ == "__main__":
    arguments(__doc__, data=False).parse_args()
    with scratch() as folder:
        (vault := folder / "vault").mkdir()
        with Wiki(vault) as wiki:
            fill(wiki)
            command = LLMWIKI, "--vault", vault, "curate", "--apply"
            took = seconds(*command)
            if wiki.curate().turns or not wiki.history():
                raise SystemExit("the run left turns unread, or wrote nothing")
            print(f"{wiki.history()[0].summary}, from {len(wiki.turns()):,} turns: {took:.1f} s")
        (idle,) = medians(5, lambda: seconds(*command))
        print(f"nothing new: {idle:.2f} s")
    if took > MOST_SECONDS or idle > MOST_IDLE_SECONDS:
        raise SystemExit(f"the limits are {MOST_SECONDS} s, and {MOST_IDLE_SECONDS} s with nothing new")
