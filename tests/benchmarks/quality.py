"""Evidence recall on the question sets in DATA: plain BM25, then each strategy added."""

import json
import re
import statistics
import time
import unicodedata
from collections import defaultdict
from datetime import datetime

import Stemmer
import tiktoken
from harness import arguments, scratch
from rank_bm25 import BM25Okapi

from llmwiki import Wiki

RUNS = [("chronicle", 2000), ("chronicle", 500), ("linked", 2000), ("manual", 2000)]
STRATEGIES = ["keyword", "graph", "temporal", "semantic"]


def count_tokens(text):
    return len(tiktoken.get_encoding("cl100k_base").encode_ordinary(text))


def visible(text):
    """Letters and digits alone, so that markup and a link's hidden target do not count."""
    shown = re.sub(r"\[\[[^|\]]*\|", " ", unicodedata.normalize("NFKC", text))
    return "".join(filter(str.isalnum, shown.casefold()))


def plain_bm25(vault):
    """The baseline: stemmed paragraphs, best first, with no citations to pay for."""
    stemmer = Stemmer.Stemmer("english")
    paragraphs = [part for note in sorted(vault.rglob("*.md")) for part in note.read_text("utf-8").split("\n\n")]

    def stems(text):
        return stemmer.stemWords(re.findall(r"\w+", text.lower()))

    ranker = BM25Okapi(list(map(stems, paragraphs)))

    def recall(question, budget, now):
        text = ""
        for paragraph in ranker.get_top_n(stems(question), paragraphs, 100):
            if (cost := count_tokens(paragraph + "\n\n")) <= budget:
                text, budget = text + paragraph + "\n\n", budget - cost
        return text

    return recall


def product(strategies):
    def open_vault(vault):
        wiki = Wiki(vault, settings={"retrieve.strategies": strategies, "semantic.enabled": "semantic" in strategies})
        wiki.sync()
        return lambda question, budget, now: wiki.recall(question, budget, now=now).text

    return open_vault


def measure(folder, budget, open_vault):
    vaults, found, tokens, times = {}, defaultdict(list), [], []
    for question in map(json.loads, (folder / "questions.jsonl").read_text("utf-8").splitlines()):
        if question["vault"] not in vaults:
            vaults[question["vault"]] = open_vault(folder / question["vault"])
        now = datetime.fromisoformat(question["now"]) if "now" in question else None
        started = time.perf_counter()
        text = vaults[question["vault"]](question["question"], budget, now)
        times.append(time.perf_counter() - started)
        tokens.append(count_tokens(text))
        if question["evidence"]:
            share = statistics.fmean(visible(evidence["text"]) in visible(text) for evidence in question["evidence"])
            found["recall"].append(share)
            found[question["kind"]].append(share)
        else:
            found[f"silent on {question['kind']}"].append(not text)
    figures = {name: round(statistics.fmean(values), 3) for name, values in found.items()}
    costs = {"tokens": round(statistics.fmean(tokens)), "ms": round(1000 * statistics.median(times))}
    return figures | costs | {"over budget": sum(count > budget for count in tokens)}


if __name__ == "__main__":
    data = arguments(__doc__).parse_args().data
    systems = {"plain BM25": plain_bm25}
    systems |= {f"+ {name}": product(STRATEGIES[: place + 1]) for place, name in enumerate(STRATEGIES)}
    with scratch():
        for system, open_vault in systems.items():
            for name, budget in RUNS:
                print(system, name, budget, json.dumps(measure(data / name, budget, open_vault)), flush=True)
