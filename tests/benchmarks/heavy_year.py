"""Time a heavy user's vault: the turns of `coding` over a year, in ten projects, with invented traces and memos.

    python tests/benchmarks/heavy_year.py DATA WORK --turns 2000 20000 [--checkout FOLDER] [--jobs prompt start ...]

Figures are CPU seconds, with those of child processes and the worker. `--checkout` times another release, on the same
turns. WORK keeps the vaults and their indexes, so a later run of a few jobs is quick.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta
from itertools import cycle, groupby, islice
from pathlib import Path
from statistics import median

import psutil

JOBS = ("index", "alone", "prompt", "start", "map", "erase")
PROJECTS, CONVERSATION_TURNS, TURNS_PER_MEMO, REPEATS = 10, 8, 3, 9
START = datetime(2025, 12, 1, 9)
HERE = Path(__file__).resolve().parents[2]


def real_turns(data):
    files = sorted((data / "coding").glob("*/turns.jsonl"))
    return [[json.loads(line) for line in file.read_text("utf-8").split("\n") if line] for file in files]


def trace(dice):
    path = f"src/{dice.choice(['api', 'core', 'ui'])}/module_{dice.randrange(200)}.py"
    code = "\n".join(f"def step_{dice.randrange(999)}(order):\n    return order.total + {n}" for n in range(4))
    output = "\n".join(f"tests/test_{dice.randrange(80)}.py {'.' * dice.randint(2, 12)}" for _ in range(6))
    calls = [
        {"name": "Read", "arguments": {"file_path": path}},
        {"name": "Edit", "arguments": {"file_path": path, "new_string": code}},
        {"name": "Bash", "arguments": {"command": "pytest -q"}, "result": output, "failed": dice.random() < 0.1},
    ]
    return calls if dice.random() < 0.7 else []


def write_transcripts(data, folder, count):
    """Write the conversations as Claude Code logs them, since importing is the quickest way into a vault."""
    dice, sources = random.Random(1), real_turns(data)
    streams = [cycle(sources[number % len(sources)]) for number in range(PROJECTS)]
    for first in range(0, count, CONVERSATION_TURNS):
        number, began = first // CONVERSATION_TURNS % PROJECTS, START + timedelta(365 * first / count)
        records = []
        for place, turn in enumerate(islice(streams[number], CONVERSATION_TURNS)):
            about = {"sessionId": f"s{first}", "cwd": str(folder.parent / f"project{number}")}
            about["timestamp"] = f"{began + timedelta(minutes=place):%Y-%m-%dT%H:%M:%S}Z"
            for role, content in messages(turn, trace(dice), len(records)):
                ids = {"uuid": f"{first}-{len(records)}", "parentUuid": records[-1]["uuid"] if records else None}
                records.append({"type": role, "message": {"role": role, "content": content}, **ids, **about})
        (folder / f"s{first}.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))


def messages(turn, calls, first):
    yield "user", turn["user"]
    for number, call in enumerate(calls, first):
        yield "assistant", [{"type": "tool_use", "id": f"t{number}", "name": call["name"], "input": call["arguments"]}]
        result = {
            "tool_use_id": f"t{number}",
            "content": call.get("result", "ok"),
            "is_error": call.get("failed", False),
        }
        yield "user", [{"type": "tool_result", **result}]
    yield "assistant", [{"type": "text", "text": turn["assistant"]}]


def write_memos(vault):
    """Make a memo of every third answer's opening, and a hand-off for each conversation."""
    from llmwiki.index.scope import EVERYTHING
    from llmwiki.memos import keeping
    from llmwiki.model import Memo
    from llmwiki.opening import VaultHandle

    dice, opened = random.Random(2), VaultHandle(vault).current()
    turns = opened.index.turns.read(EVERYTHING, lambda table: table.all())
    for project, its in groupby(sorted(turns, key=lambda turn: turn.project), lambda turn: turn.project):
        memos = []
        for place, turn in enumerate(its, 1):
            kinds = [dice.choice(["rule", "decision", "pitfall", "howto", "fact"])] * (place % TURNS_PER_MEMO == 0)
            for kind in kinds + ["handoff"] * (place % CONVERSATION_TURNS == 0):
                text, subject = (
                    " ".join(turn.assistant.split()[:45])[:400] or "Nothing.",
                    f"Subject {dice.randrange(60)}",
                )
                more = {"author": "reader", "turns": (turn.id,), "always": kind == "rule" and dice.random() < 0.2}
                memos.append(Memo(dice.randbytes(4).hex(), text, kind, subject, turn.when, project, **more))
        keeping.write(opened, "Remember", lambda _, memos=memos: memos)


class Release:
    """One checkout of llmwiki, with its own home and its own copy of a vault."""

    def __init__(self, checkout, folder):
        self.folder, self.vault = folder, folder / f"vault-{checkout.name}"
        home = folder / f"home-{checkout.name}"
        self.cache = home / "cache"
        folders = {"HOME": home, "LLMWIKI_CACHE_DIR": self.cache, "LLMWIKI_STATE_DIR": home / "state"}
        self.environment = os.environ | {name: str(path) for name, path in folders.items()}
        self.environment |= {"PYTHONPATH": str(checkout), "LLMWIKI_SEMANTIC_ENABLED": "false"}
        self.command = [sys.executable, "-P", "-m", "llmwiki", "--vault", str(self.vault)]

    def cpu(self, *arguments, given=None, command=None):
        before = os.times()
        run = [*(command or self.command), *map(str, arguments)]
        self.output = subprocess.run(
            run, input=given, env=self.environment, text=True, capture_output=True, check=True
        ).stdout
        return sum(os.times()[2:4]) - sum(before[2:4])

    def hook(self, event, **fields):
        fields |= {"hook_event_name": event, "session_id": os.urandom(4).hex(), "cwd": str(self.folder / "project1")}
        return self.cpu("hook", given=json.dumps(fields))

    def with_worker(self, job):
        with subprocess.Popen([*self.command, "worker"], env=self.environment, stdin=subprocess.PIPE) as process:
            try:
                return [self._served(job, number, psutil.Process(process.pid)) for number in range(REPEATS + 2)][2:]
            finally:
                process.terminate()

    def _served(self, job, number, worker):
        before = None
        while before != (before := sum(worker.cpu_times()[:2])) or not before:  # Until it has warmed up.
            time.sleep(3 if number == 0 else 0.3)
        return job(number) + sum(worker.cpu_times()[:2]) - before


def measure(release, job, prompts):
    def prompt(number):
        return release.hook("UserPromptSubmit", prompt=prompts[number])

    if job == "index":
        shutil.rmtree(release.cache, ignore_errors=True)
        return release.cpu("index")
    release.cpu("index")
    if job == "map":
        for stored in [*release.vault.glob("DEV_LOG*.json"), *release.cache.rglob("DEV_LOG.json")]:
            stored.unlink()
        return release.cpu("map")
    if job == "erase":
        release.cpu("search", "--json", "--kind", "chronicle", "failing test")
        return release.cpu("forget", json.loads(release.output)[0]["turn_id"], "--erase", "--yes")
    if job == "alone":
        return median(map(prompt, range(REPEATS)))
    return median(
        release.with_worker(prompt if job == "prompt" else lambda _: release.hook("SessionStart", source="startup"))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--turns", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--checkout", type=Path, default=HERE)
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=JOBS)
    options = parser.parse_args()
    typed = [turn["user"] for turn in real_turns(options.data)[1] if 60 < len(turn["user"]) < 300]
    prompts = random.Random(3).sample(typed, REPEATS + 2)
    for count in options.turns:
        folder = options.work.resolve() / str(count)
        release, turns = Release(options.checkout.resolve(), folder), folder / "turns"
        helper = [sys.executable, "-P", __file__]
        if not turns.exists():  # The earliest release to be timed must write them, so that all can read them.
            for made in [turns, folder / "logs", *(folder / f"project{number}" / ".git" for number in range(PROJECTS))]:
                made.mkdir(parents=True)
            write_transcripts(options.data, folder / "logs", count)
            release.cpu("--vault", turns, "import", folder / "logs", command=release.command[:-2])
        if not release.vault.exists():
            shutil.copytree(turns, release.vault)
            if (options.checkout / "llmwiki" / "memos").exists():
                release.cpu("write-memos", release.vault, command=helper)
        for job in options.jobs:
            print(f"{count:>6} turns  {job:7} {measure(release, job, prompts):8.3f} s", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write-memos", vault]:
            write_memos(Path(vault))
        case _:
            main()
