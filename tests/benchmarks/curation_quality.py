"""Score the rules of curation on months of model-labelled conversations.

A written fact is right if it cites a labelled turn and holds that label's key. Each label counts once.
A reversal is answered if the first hit for its question holds the current key.
"""

import json
from datetime import datetime
from pathlib import Path

from harness import arguments, scratch

from llmwiki import Wiki

MONTHS = Path(__file__).parents[1] / "data" / "months"


def captured(wiki, rows):
    """The rows by the id of their turn."""
    turns = (
        wiki.capture(
            row["user"], row["assistant"], row["session"], datetime.fromisoformat(row["when"]), project=row["project"]
        )
        for row in rows
    )
    return {turn.id: row for turn, row in zip(turns, rows, strict=True) if turn}


def curated(wiki):
    while True:
        curation = wiki.curate(apply=True)
        yield from curation.proposals
        if not curation.pending:
            return


def holds(text, label):
    return label["key"].casefold() in text.casefold()


def share(part, whole):
    return f"{part / whole:.2f} ({part}/{whole})" if whole else "none"


def score(month, wiki, details):
    rows = [json.loads(line) for line in month.read_text(encoding="utf-8").splitlines() if line.strip()]
    labels = [label for row in rows for label in row["facts"]]
    by_turn, missed, wrong = captured(wiki, rows), list(labels), []
    proposals = list(curated(wiki))
    for proposal in proposals:
        candidates = by_turn[proposal.turn_id]["facts"]
        if label := next((each for each in candidates if each in missed and holds(proposal.statement, each)), None):
            missed.remove(label)
        else:
            wrong.append(proposal)

    right = len(labels) - len(missed)
    print(f"{month.name}: precision {share(right, len(proposals))}, recall {share(right, len(labels))}")
    wiki.sync()
    now = datetime.fromisoformat(rows[-1]["when"])
    for label in labels:
        if label.get("reverses"):
            hits = wiki.recall(label["question"], now=now).hits
            verdict = "current" if hits and holds(hits[0].text, label) else "NOT current"
            print(f"  {verdict}: {label['question']} ({hits[0].path if hits else 'no hit'})")
    if details:
        for proposal in wrong:
            print(f"  wrong {proposal.kind}: {proposal.statement}")
        for label in missed:
            print(f"  missed {label['kind']}: {label['statement']}")


def main():
    parser = arguments(__doc__, data=False)
    parser.add_argument("months", nargs="*", type=Path, metavar="FILE", help="default: each file in tests/data/months")
    parser.add_argument("--details", action="store_true", help="list the wrong facts and the missed labels")
    parser.add_argument("--semantic", action="store_true", help="ask the questions with the semantic strategy")
    options = parser.parse_args()
    for month in options.months or sorted(MONTHS.glob("*.jsonl")):
        with scratch() as folder:
            (folder / "vault").mkdir()
            with Wiki(folder / "vault", settings={"semantic.enabled": options.semantic}) as wiki:
                score(month, wiki, options.details)


if __name__ == "__main__":
    main()
