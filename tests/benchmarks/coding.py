"""The `coding` set in DATA: real conversations of several projects, and questions that are asked along the way."""

import json
from datetime import datetime

from quality import visible


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def replay(wiki, data):
    """Capture the turns in time order, and yield each question that has an answer at its moment."""
    events = [(one["now"], 0, one) for one in rows(data / "coding/questions.jsonl") if one["answers"]]
    events += [(one["when"], 1, one) for path in sorted(data.glob("coding/*/turns.jsonl")) for one in rows(path)]
    for when, is_turn, one in sorted(events, key=lambda event: event[:2]):
        if is_turn:
            wiki.capture(
                one["user"], one["assistant"], one["session"], datetime.fromisoformat(when), project=one["project"]
            )
        else:
            wiki.sync()
            yield one | {"now": datetime.fromisoformat(when)}


def holds(text, spans):
    shown = visible(text)
    return any(visible(span) in shown for span in spans)
