"""Go well past each limit in llmwiki/limits.py, under caps on memory and CPU time, and check what happens. Linux only.

Usage: python tests/benchmarks/limits.py [NAME...], where a name is a limit's or a probe's.

Each probe gets a new home and vault, and runs real commands. Its row gives the CPU time of its slowest command and
the peak memory of its largest process. A long wait is shortened, and the row says so. Models are scripted on loopback.
A hook's deadlines are lifted, except in their own probes, so that a busy machine fails none of the others.
`embeddings` needs the `semantic` extra, and downloads its model unless HF_HOME has it.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import count, islice, product
from pathlib import Path
from string import ascii_lowercase
from urllib.parse import urlencode
from zipfile import ZIP_DEFLATED, ZipFile

import psutil
import zstandard
from filelock import FileLock
from harness import arguments, scratch

sys.path.insert(0, str(Path(__file__).parents[2]))

from llmwiki import InputError, Turn, Wiki, limits, wire, worker_link
from llmwiki.config.settings import Settings
from llmwiki.conversations import hook_log
from llmwiki.text import tokens
from llmwiki.vault.formats import chronicle
from tests.support import invented_transcripts as transcripts
from tests.support.invented_documents import docx, pdf
from tests.support.repositories import git, repository
from tests.support.scripted_model import Completion, ScriptedModel
from tests.support.served import Server

MIB = 2**20
MEMORY_CAP, CPU_CAP = 1024 * MIB, 20  # RLIMIT_DATA, since native libraries reserve address space that they never use.
PATIENCE = 180  # Seconds by the clock, after which a command counts as hung.
DEADLINES = {"PROMPT_HOOK_SECONDS": 60, "STOP_HOOK_SECONDS": 120}
# A process's peak memory starts at its parent's, so a small one sets the caps and does the measuring.
LAUNCHER = f"""
import os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_DATA, [{MEMORY_CAP}] * 2)
resource.setrlimit(resource.RLIMIT_CPU, [{CPU_CAP}] * 2)
child = os.posix_spawn(sys.executable, [sys.executable, "-m", "llmwiki", *sys.argv[2:]], os.environ)
signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGTERM))
_, status, used = os.wait4(child, 0)
with open(sys.argv[1], "a") as file:
    print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
DAY = datetime(2026, 1, 5, 10)
CHRONICLE = f"chronicle/daily/{DAY.date()}.md"
QUESTION, FACT = "How hot does the glaze kiln fire?", "The glaze kiln fires at 1240 degrees."
PROBES = {}


class Trial:
    """A vault with one good note, and capped commands on it. `wiki` is not capped, and only prepares and checks."""

    def __init__(self, folder, changed_limits):
        self.folder, self.vault, self._usage = folder, folder / "vault", folder / "usage"
        self.write({"Kiln.md": FACT})
        self.wiki, self.settings = Wiki(self.vault), Settings({"vault.path": self.vault})
        self.environment = os.environ | {"PYTHONPATH": f"{folder}:{sys.path[0]}"}
        # Python imports this module at its start, so it reaches the children's children too.
        self.file("sitecustomize.py", f"from llmwiki import limits\nvars(limits).update({changed_limits})")

    def file(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write(self, files):
        for name, content in files.items():
            self.file(f"vault/{name}", content)

    def text_in(self, folder):
        return "".join(path.read_text() for path in sorted((self.vault / folder).rglob("*.md")))

    def talk(self, *turns, project=None):
        """Writes a day's chronicle from (session, prompt, answer), and returns the turns' ids."""
        self.wiki.capture("First", "turn", when=DAY)  # Or the vault would count as a copy from another machine.
        made = []
        for number, said in enumerate(turns):
            when = DAY + timedelta(seconds=10 * number)
            made.append(Turn(chronicle.turn_id(when, chronicle.content_key(*said)), when, *said, project))
        self.write({CHRONICLE: chronicle.title_line(DAY.date()) + "".join(map(chronicle.turn_text, made))})
        return [turn.id for turn in made]

    @contextmanager
    def started(self, *command):
        launch = [sys.executable, "-S", "-c", LAUNCHER, self._usage, *command, "--vault", self.vault]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(launch, cwd=self.folder, env=self.environment, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    def run(self, *command, stdin="", code=0):
        """What it printed: on standard error, if it is to fail."""
        with self.started(*command) as process:
            output, errors = process.communicate(stdin if isinstance(stdin, str) else json.dumps(stdin), PATIENCE)
        assert process.returncode == code and "Traceback" not in errors, (command[0], process.returncode, errors[-400:])
        return errors if code and "--json" not in command else output

    def json(self, *command, **options):
        return json.loads(self.run(*command, "--json", **options))

    def hook(self, name, session="s1", **fields):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.folder), **fields}
        return self.run("hook", "--host", "claude-code", stdin=event)

    def prompt(self):
        """Whether the hook recalls the good note, in a new conversation."""
        return FACT in self.hook("UserPromptSubmit", os.urandom(4).hex(), prompt=QUESTION)

    def logged(self):
        return hook_log.entries(self.folder / "state")[-1].get("cause", "")

    @contextmanager
    def serving(self):
        with self.started("serve", "--port", "0") as process:
            yield Server(process, process.stdout.readline().strip())
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=PATIENCE)[1]

    @contextmanager
    def model(self, *replies):
        with ScriptedModel(*replies) as model:
            self.environment |= {"LLMWIKI_LLM_ENDPOINT": model.url, "LLMWIKI_LLM_MODEL": "scripted"}
            yield model

    def wait_for_background(self):
        started = [one for one in psutil.process_iter(["cmdline"]) if str(self.vault) in (one.info["cmdline"] or ())]
        deadline = time.monotonic() + PATIENCE
        for process in started:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.05)

    def usage(self):
        """The CPU seconds and the peak MiB of each command."""
        lines = self._usage.read_text().splitlines() if self._usage.exists() else ["0 0"]
        return zip(*(map(float, line.split()) for line in lines), strict=True)


def probe(*names, **lowered):
    """Registers a function as the probe of some limits. Those given with a value are lowered to it."""

    def register(function):
        PROBES[function.__name__] = function, [*names, *lowered], lowered
        return function

    return register


def words(number):
    """As many different words of four letters, and then of five."""
    spelled = ("".join(letters) for length in count(4) for letters in product(ascii_lowercase, repeat=length))
    return list(islice(spelled, number))


def each(pattern, number):
    return "".join(pattern.replace("@", word) for word in words(number))


def prose(size):
    return ("The ferry left the quay on time, and reached the island by noon. " * (size // 60))[:size]


def size(text):
    return len(text.encode())


# Notes

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
YAML = {  # A text, and what is said of it.
    "YAML_BYTES": (lambda: each("@: value\n", 100_000), "larger than 128 KiB"),
    "YAML_DEPTH": (lambda: f"a: {'[' * 50_000}{']' * 50_000}\n", "nest"),
    "YAML_VALUES": (lambda: LAUGHS, "more than 20,000 values"),
}


def canvas(cards):
    return json.dumps({"nodes": [{"type": "text", "text": text} for text in cards]}, separators=(",", ":"))


def tiny_turns(number):
    return each("## 10:00\n**User:** @\n", number - 1) + "## 10:00\n**User:** zeppelin\n"


# A limit, a path, a text that ends with "zeppelin", what `health` says of it, and whether that word is found.
NOTES = {
    "long_note": ("NOTE_BYTES", "A.md", lambda: prose(200 * MIB) + " zeppelin", "larger than the 8 MiB", False),
    "deep_quotes": ("MARKDOWN_DEPTH", "A.md", lambda: "> " * 10**6 + "[[Kiln]] zeppelin", "nested deeper", True),
    "deep_lists": ("MARKDOWN_DEPTH", "A.md", lambda: "- " * 10**6 + "[[Kiln]] zeppelin", "nested deeper", True),
    "list_items": ("MARKDOWN_ELEMENTS", "A.md", lambda: each("- @\n", 400_000) + "\nzeppelin", "", True),
    "table_cells": ("MARKDOWN_ELEMENTS", "A.md", lambda: "a|b\n-|-\n" + each("@|x\n", 400_000) + "zeppelin", "", True),
    "lines": ("NOTE_LINES", "A.md", lambda: "word\n" * 1_600_000 + "zeppelin", "over 500,000 lines", False),
    "cards": ("NOTE_PASSAGES", "A.canvas", lambda: canvas([*words(160_000), "zeppelin"]), "passages", False),
    "turns": ("NOTE_TURNS", CHRONICLE, lambda: tiny_turns(250_000), "100,000 turns", False),
    "links": ("NOTE_LINKS", "A.md", lambda: each("[[@]]", 460_000) * 2 + " zeppelin", "20,000 links", True),
    "tags": ("NOTE_LINKS", "A.md", lambda: each("#@ ", 200_000) + "zeppelin", "20,000 links and tags", True),
    "fields": ("NOTE_FIELDS", "A.md", lambda: each("@:: x\n", 100_000) + "zeppelin", "1,000 inline fields", True),
    "json_values": ("JSON_VALUES", "A.canvas", lambda: canvas(["zeppelin"] * 200_000), "500,000 values", False),
    "json_depth": ("JSON_VALUES", "A.canvas", lambda: "[" * 400_000 + '"zeppelin"', "nested too deeply", False),
    "folders": ("FOLDER_DEPTH", "a/" * 400 + "A.md", lambda: "zeppelin", "deeper than 64", False),
}


def note_probe(path, make, reason, is_end_read):
    def run(trial):
        trial.write({path: (text := make())})
        health = trial.json("health")
        said = [problem["reason"] for problem in health["skipped"] + health["warnings"]]
        assert any(reason in one for one in said) if reason else not said, said
        assert len(health["dead_links"]) <= limits.NOTE_LINKS
        assert bool(trial.wiki.search("zeppelin")) == is_end_read
        assert FACT in trial.run("recall", QUESTION) and (trial.vault / path).read_text() == text

    return run


def yaml_probe(make, reason):
    def run(trial):
        note_probe("A.md", lambda: f"---\n{make()}---\nzeppelin", reason, True)(trial)
        trial.write({"llmwiki.yaml": make()})
        assert reason in trial.run("stats", code=1)

    return run


PROBES |= {name: (note_probe(*rest), [limit], {}) for name, (limit, *rest) in NOTES.items()}
PROBES |= {limit.lower(): (yaml_probe(*rest), [limit], {}) for limit, rest in YAML.items()}


@probe("NOTE_BYTES")
def obsidian_settings(trial):
    trial.write({".obsidian/app.json": json.dumps({"userIgnoreFilters": [prose(64 * MIB)]})})
    assert "larger than the 8 MiB" in trial.run("recall", QUESTION, code=1)


@probe("NOTE_BYTES")
def full_chronicle(trial):
    trial.talk(*[(f"s{number}", "Go on.", prose(MIB - 200)) for number in range(8)])
    turn = trial.json("capture", stdin={"user": QUESTION, "assistant": prose(10_000), "when": DAY.isoformat()})
    assert turn["path"] == CHRONICLE.replace(".md", " 2.md") and len(trial.wiki.turns()) == 9


@probe("NOTE_LINES")
def long_answer(trial):
    for answer in ("1\n" * 600_000, "A zeppelin."):
        trial.run("capture", stdin={"user": "Go on.", "assistant": answer, "when": DAY.isoformat()})
    assert "A zeppelin." in trial.run("search", "zeppelin")


@probe("GITIGNORE_CHARS", "GITIGNORE_WILDCARDS")
def gitignore(trial):
    rules = [
        "early1/\n",
        "*1" * 30 + "*2/\n",
        "*1" * 30 + "*/\n",
        each("@*0/\n", 10**6),
        "late1/\n",
    ]
    trial.write(
        {f"{name}/A.md": "zeppelin" for name in ("early1", "late1", "1" * 200)} | {".gitignore": "".join(rules)}
    )
    assert [one["path"] for one in trial.json("health")["left_out"]] == ["early1/"]
    assert len(trial.wiki.search("zeppelin")) == 2


# Prompts and queries


@probe("PROMPT_CHARS", "PASTE_CHARS")
def paste(trial):
    trial.write({"Airship.md": "A zeppelin is moored to a mast."})
    log = each("step @ done\n", 700_000)
    assert FACT in (block := trial.run("recall", stdin=f"{log}zeppelin moored mast\n{log}{QUESTION}"))
    assert "zeppelin" not in block
    hits = trial.run("search", f"kiln {prose(100_000)} zeppelin")
    assert "Kiln.md" in hits and "Airship.md" not in hits


@probe("QUERY_WORDS")
def many_words(trial):
    trial.write({f"{number}.md": f"{word}q" for number, word in enumerate(words(200))})
    assert len(trial.json("search", each("@q ", 3_000), "--top-k", "200")) == limits.QUERY_WORDS


@probe("PASTE_WORDS")
def many_pasted_words(trial):
    trial.write({"Plain.md": "A zeppelin is moored to a mast.", "Code.md": "Call fire_glaze_kiln with KilnSchedule."})
    log = each("q@q done\n", 20_000) + "zeppelin moored mast fire_glaze_kiln KilnSchedule\n" + "done\n" * 10
    assert "Code.md" in (block := trial.run("recall", stdin=log)) and "Plain.md" not in block


@probe("COMPOUND_PASSAGES")
def compounds(trial):
    filler = each("Der Vertrag @ ist nicht mehr gültig, und wir haben das gewusst.\n\n", limits.COMPOUND_PASSAGES + 1)
    older, newer = "Die Kündigungsfrist ist nicht mehr die alte.", "Die Haftungsklausel ist nicht mehr die alte."
    trial.write({"2020-01-01.md": f"{older}\n\n{filler[:900]}", "2025-01-01.md": f"{newer}\n\n{filler}"})
    assert "Haftungsklausel" in trial.run("search", "Klausel")
    assert "Kündigungsfrist" not in trial.run("search", "Frist")


@probe("QUERY_OPERATORS", "REGEX_CHARS", "REGEX_REPEATS")
def operators(trial):
    assert "at most 32 operators" in trial.run("search", each("tag:@ ", 2_000), code=2)
    for pattern in ("(a|b)" * 3_000, "((a{1000}){1000}){1000}"):
        assert "too large" in trial.run("search", f"/{pattern}/", code=2)
    assert "calls itself" in trial.run("search", "/(?R)/", code=2)
    trial.write({".obsidian/app.json": json.dumps({"userIgnoreFilters": ["/((a{1000}){1000}){1000}/"]})})
    assert "too large" in trial.run("recall", QUESTION, code=1)


@probe("REGEX_SECONDS")
def backtracking(trial):
    trial.write({f"{number}.md": "a" * 100 + "!" for number in range(50)})
    assert "took over 2 s" in trial.run("search", "/(a|aa)+$/", code=2)


# Waiting


@probe("HOOK_LOCK_SECONDS", LOCK_SECONDS=1)
def index_lock(trial):
    lock = FileLock(trial.wiki.stats()["index"] + ".lock")
    trial.write({"New.md": "A change."})
    with lock:
        assert "Try again later" in trial.run("index", code=1)
        assert FACT in trial.run("recall", QUESTION)  # From what is ready.
        assert trial.prompt() and "Not yet searched" in trial.logged()
    assert "New.md" in trial.run("search", "change")


@probe(WRITE_LOCK_SECONDS=1)
def write_lock(trial):
    trial.wiki.save("First", "A note.")
    with FileLock(trial.vault / ".llmwiki/lock"):
        assert "Try again later" in trial.run("save", "Second", "A zeppelin.", code=1)
    assert "zeppelin" not in trial.text_in(".")


@probe(DOWNLOAD_SECONDS=1)
def silent_download(trial):
    with socket.create_server(("127.0.0.1", 0)) as proxy:  # It never answers, so nothing leaves this machine.
        kept = {name: value for name, value in trial.environment.items() if not name.lower().endswith("_proxy")}
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        trial.environment = kept | {"https_proxy": address, "TIKTOKEN_CACHE_DIR": str(trial.folder / "empty")}
        block = trial.json("recall", QUESTION)
        proxy.settimeout(1)
        proxy.accept()[0].close()
    assert FACT in block["text"] and block["tokens"] > exact_tokens(trial, block["text"])


def exact_tokens(trial, text):
    return tokens.exact_counter(trial.folder)(text)


# Capture


@probe("MESSAGE_BYTES")
def long_messages(trial):
    trial.run("capture", stdin={"user": prose(15 * MIB), "assistant": prose(15 * MIB)})
    [turn] = trial.wiki.turns()
    for message in (turn.user, turn.assistant):
        assert message.startswith(prose(limits.MESSAGE_BYTES)) and "[cut by llmwiki" in message[-60:]
        assert size(message) < limits.MESSAGE_BYTES + 60
    assert "over the 2 MiB" in trial.run("save", "Long", stdin=prose(30 * MIB), code=2)


@probe("MESSAGE_BYTES")
def control_characters(trial):
    trial.run("capture", stdin={"user": "a\x01" * 2 * MIB, "assistant": "b\x02" * 2 * MIB})
    [turn] = trial.wiki.turns()
    assert "[cut by llmwiki" in turn.user[-60:] and (trial.vault / turn.path).stat().st_size <= limits.NOTE_BYTES


@probe("TOOL_BYTES", "OUTPUT_CHARS", "TOOL_CALLS")
def tool_calls(trial):
    long = {"name": "Bash", "arguments": {"command": f"echo {prose(8 * MIB)}"}, "result": prose(8 * MIB) + " zeppelin"}
    calls = [long, *({"name": "Bash", "arguments": {"command": f"make part{n}."}} for n in range(50_000))]
    trial.run("capture", stdin={"user": QUESTION, "assistant": FACT, "tools": calls})
    kept = trial.text_in("raw")
    assert all(mark in kept for mark in ("more characters]", "only the end is kept]", "zeppelin", "first 200 calls"))
    assert "part198." in kept and "part199." not in kept
    assert kept.count("ferry") <= prose(limits.TOOL_BYTES + limits.OUTPUT_CHARS).count("ferry") + 2


# What an agent is told


@probe("SUMMARY_BYTES")
def summary(trial):
    trial.write({"summary.md": prose(2 * MIB)})
    trial.wiki.sync()
    told = json.loads(trial.hook("SessionStart", source="startup"))["hookSpecificOutput"]["additionalContext"]
    assert size(told) <= limits.SUMMARY_BYTES and "noon.\n[The rest of summary.md is left out.]" in told


@probe("BRIEFING_TOKENS")
def rules(trial):
    said = [f"From now on, always put {one}x after {one}y in {one}z." for one in words(1_000)]
    trial.talk(*[(f"s{number}", rule, "Understood.") for number, rule in enumerate(said)])
    trial.wiki.sync()
    told = json.loads(trial.hook("SessionStart", "new", source="startup", cwd=""))["hookSpecificOutput"]
    given = [rule for rule in said if rule in told["additionalContext"]]
    count = tokens.exact_counter(trial.settings.cache_root)
    assert given and count(told["additionalContext"]) <= limits.BRIEFING_TOKENS


@probe("REMINDER_TOKENS")
def reminder(trial):
    trial.wiki.save("Dampers", f"In `src/kiln.py` {each('@q ', 100)}must stay as they are.")
    trial.wiki.sync()
    reply = trial.hook("PostToolUse", tool_name="Read", tool_input={"file_path": "src/kiln.py"}, tool_response="")
    told = json.loads(reply)["hookSpecificOutput"]["additionalContext"]
    assert "aaaaq" in told and "must stay" not in told and exact_tokens(trial, told) <= limits.REMINDER_TOKENS


# The hook and the worker


@probe("EVENT_BYTES", "JSON_VALUES")
def long_event(trial):
    assert FACT not in trial.hook("UserPromptSubmit", prompt=prose(100 * MIB)) and "32 MiB" in trial.logged()
    assert FACT not in trial.hook("UserPromptSubmit", prompt=QUESTION, more=[[]] * 5_000_000)
    assert "500,000 values" in trial.logged()
    assert "32 MiB" in trial.run("capture", stdin=prose(100 * MIB), code=2)
    assert "32 MiB" in trial.run("curate", "--from", trial.file("preview.json", prose(100 * MIB)), code=2)


@probe("PROMPT_HOOK_SECONDS")
def open_input(trial):
    with trial.started("hook") as process:
        assert process.wait(limits.PROMPT_HOOK_SECONDS + 5) == 0
    assert "deadline passed" in trial.logged()


@probe("STOP_HOOK_SECONDS")
def late_turn(trial):
    trial.wiki.save("First", "A note.")
    trial.hook("UserPromptSubmit", prompt=QUESTION)
    with FileLock(trial.vault / ".llmwiki/lock"):
        started = time.monotonic()
        trial.hook("Stop", last_assistant_message=FACT)
        assert time.monotonic() - started < limits.STOP_HOOK_SECONDS + 5 and not trial.text_in("chronicle")
    trial.hook("SessionEnd")
    assert [(turn.user, turn.assistant) for turn in trial.wiki.turns()] == [(QUESTION, FACT)]


def is_built_in_background(trial):
    assert not trial.prompt() and "in the background" in trial.logged()
    trial.wait_for_background()
    assert trial.prompt()


@probe("HOOK_INDEX_NOTES")
def many_changes(trial):
    trial.write({f"{word}.md": word for word in words(3_000)})
    is_built_in_background(trial)


@probe("HOOK_INDEX_BYTES")
def large_change(trial):
    trial.write({"A.md": prose(3 * MIB)})
    is_built_in_background(trial)


@probe("HOOK_RETRY_BYTES")
def change_cut_short(trial):
    def interrupt(*_):
        raise KeyboardInterrupt

    trial.write({"A.md": prose(MIB // 2)})
    with suppress(KeyboardInterrupt), Wiki(trial.vault, progress=interrupt) as wiki:
        wiki.sync()
    is_built_in_background(trial)


@probe("LOG_BYTES")
def long_log(trial):
    trial.file("state/hook.log", "{}\n" * 10 * MIB)
    assert trial.prompt()
    assert len(hook_log.entries(trial.folder / "state")) == 1 and (trial.folder / "state/hook.log.old").exists()


@probe("TAIL_BYTES")
def distant_prompt(trial):
    records = transcripts.claude_code([(transcripts.START, QUESTION, FACT)], result=prose(100_000))
    log = trial.file("log.jsonl", transcripts.lines([*records[:3], *records[3:5] * 2_000, *records[5:]]))
    trial.hook("UserPromptSubmit", prompt=QUESTION)
    trial.hook("Stop", last_assistant_message=FACT, transcript_path=str(log))
    assert [(turn.user, turn.assistant) for turn in trial.wiki.turns()] == [(QUESTION, FACT)]
    assert not trial.text_in("raw")


@contextmanager
def stuck_worker(trial, takes_requests):
    """Yields the requests that reach it. It answers none."""
    (folder := Path(wire.meeting_folder())).mkdir(0o700, exist_ok=True)
    address, requests = folder / f"{os.getpid()}-stuck.socket", []

    def listen():
        with suppress(OSError):
            while connection := listener.accept()[0]:
                requests.append((connection, wire.receive(connection)))
                connection.sendall(wire.TAKEN if takes_requests else b"")

    trial.wiki.sync()
    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        threading.Thread(target=listen, daemon=True).start()
        try:
            with worker_link.announced(trial.settings, str(address)):
                yield requests
        finally:
            address.unlink()


@probe("WORKER_WAIT_MILLISECONDS")
def deaf_worker(trial):
    with stuck_worker(trial, takes_requests=False) as requests:
        assert trial.prompt() and len(requests) == 1


@probe("SERVED_HOOK_SECONDS", SERVED_READ_SECONDS=1)
def mute_worker(trial):
    with stuck_worker(trial, takes_requests=True) as requests:
        assert trial.prompt() and FACT in trial.run("tool", "memory_search", stdin={"query": QUESTION})
        assert len(requests) == 2


# Repositories


@probe("COMMIT_CHARS", "COMMIT_DIFF_CHARS", "COMMIT_FILES")
def long_commits(trial):
    top = repository(trial.folder / "ferry")
    trial.file("ferry/tides.txt", f"slipway\n{prose(2 * limits.COMMIT_DIFF_CHARS)}\nbollard\n")
    message = trial.file("message", f"Moor by the tide table\n\nA gangway. {prose(5 * MIB)} A zeppelin.")
    git(top, "add", "-A")
    git(top, "commit", "-F", message)
    for word in words(3 * limits.COMMIT_FILES):
        trial.file(f"ferry/{word}.txt", word)
    git(top, "add", "-A")
    git(top, "commit", "-m", "Add the berths")
    wanted = {"slipway": True, "bollard": False, "aaab.txt": True}
    wanted[f"{word}.txt"] = False
    found = {one: "commit:" in trial.run("search", one, "--project", top) for one in wanted}
    assert found == wanted, found
    cited = trial.json("search", "slipway", "--project", top)[0]["path"]
    message = trial.run("tool", "memory_read", "--project", top, stdin={"path": cited})
    assert "gangway" in message and "zeppelin" not in message and len(message) < 2 * limits.COMMIT_CHARS


@probe("GIT_SECONDS", "HOOK_GIT_MILLISECONDS", COMMITS_SECONDS=1)
def silent_git(trial):
    top = repository(trial.folder / "ferry")
    (top / ".git/reftable").mkdir()  # Only git can read such a repository's branch.
    trial.file("bin/git", "#!/bin/sh\nexec sleep 600\n").chmod(0o700)
    trial.environment["PATH"] = f"{trial.folder / 'bin'}:{os.environ['PATH']}"
    assert FACT in trial.hook("UserPromptSubmit", prompt=QUESTION, cwd=str(top))
    assert FACT in trial.run("recall", QUESTION, "--project", top)


@probe("AGENT_FILE_BYTES", "AGENT_FILES")
def agents_files(trial):
    top = repository(trial.folder / "ferry")
    rules = [f"Always {verb} before sailing." for verb in ("bail", "moor", "wave")]
    for rule in rules:
        trial.wiki.remember(rule, kind="rule", subject="Sailing", always=True, project=top)
    *_, last = (trial.file(f"ferry/{word}.md", "Nothing.") for word in words(5 * limits.AGENT_FILES))
    last.write_text(rules[2])
    imports = "".join(f"@{word}.md\n" for word in words(5 * limits.AGENT_FILES))
    trial.file("ferry/CLAUDE.md", f"{rules[0]}\n\n{imports}\n{prose(50 * MIB)}\n\n{rules[1]}\n")
    told = trial.hook("SessionStart", source="startup", cwd=str(top))
    assert [rule in told for rule in rules] == [False, True, True]  # What the agent's files say is not said again.


@probe("SHARED_BYTES", SHARED_MEMOS=2)
def shared_file(trial):
    top = repository(trial.folder / "ferry")
    for word in words(3):
        trial.wiki.remember(f"The {word} berth is tidal.", kind="fact", subject="Berths", project=top)
    assert "memos" in trial.run("share", "--project", top, "--yes", code=2)
    file = trial.file("ferry/NOTES.md", prose(50 * MIB))
    assert "KiB" in trial.run("share", "--project", top, "--to", file, "--yes", code=2)


# Imports and documents


def imported(trial, name, content):
    return trial.json("import", trial.file(name, content), "--yes")


@probe("RECORD_BYTES", "JSON_VALUES")
def long_records(trial):
    first, second = (transcripts.lines(transcripts.claude_code([turn])) for turn in transcripts.numbered(2))
    long = transcripts.lines([{"text": prose(200 * MIB)}, {"values": [[]] * 3_000_000}])
    report = imported(trial, "log.jsonl", first + long + second)
    assert (report["imported"], report["damaged"]) == (2, 2)


@probe("RECORD_BYTES")
def long_trace(trial):
    records = transcripts.claude_code(transcripts.numbered(1), result=prose(MIB))
    calls = [json.loads(json.dumps(one).replace('"t1"', f'"t{n}"')) for n in range(100) for one in records[3:5]]
    calls = [call | {"uuid": str(number)} for number, call in enumerate(calls)]
    assert imported(trial, "log.jsonl", transcripts.lines([*records[:3], *calls, *records[5:]]))["imported"] == 1
    assert "the tool trace is too long" in trial.text_in("raw")


@probe("RECORD_BYTES", "JSON_VALUES")
def long_conversations(trial):
    first, second, third = (transcripts.claude_ai([turn], turn[1]) for turn in transcripts.numbered(3))
    export = [first, {"name": prose(20 * MIB)}, {"name": [0] * 10**6}, second, {"name": prose(100 * MIB)}, third]
    report = imported(trial, "conversations.json", json.dumps(export))
    assert (report["imported"], report["damaged"]) == (2, 2) and "too long" in str(report["problems"])


@probe("UNPACK_RATIO", "UNPACK_BYTES")
def swollen_archives(trial):
    # Of two turns, the second may go on in the part that is not read.
    turns = transcripts.numbered(4)
    first, second = (transcripts.lines(transcripts.claude_code(turns[n : n + 2], f"s{n}")) for n in (0, 2))
    report = imported(trial, "log.jsonl.zst", zstandard.compress(first) + zstandard.compress(b" " * MIB) * 10_000)
    assert report["imported"] == 1 and "unpack it first" in str(report["problems"])
    with ZipFile(path := trial.folder / "logs.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("log.jsonl", second + b" " * 200 * MIB)
    report = trial.json("import", path, "--yes")
    assert report["imported"] == 1 and "unpack it first" in str(report["problems"])


def is_refused(trial, name, content, reason):
    trial.file("papers/z.txt", "A good document.")
    report = trial.json("ingest", trial.file(f"papers/{name}", content).parent, code=1)
    assert report["added"] + report["unchanged"] == ["ingested/z.md"] and reason in str(report["problems"]), report
    (trial.folder / "papers" / name).unlink()


@probe("DOCUMENT_BYTES", "DOCUMENT_PAGES", "NOTE_BYTES", "UNPACK_BYTES")
def long_documents(trial):
    is_refused(trial, "a.pdf", bytes(200 * MIB), "128 MiB")
    is_refused(trial, "a.txt", prose(120 * MIB), "8 MiB limit of a note")
    is_refused(trial, "a.pdf", pdf(*[[]] * 50_000), "5,000 pages")
    is_refused(trial, "a.docx", docx(" " * 200 * MIB), "unpacks to over 64 MiB")


@probe(DOCUMENT_SECONDS=2)
def slow_document(trial):
    is_refused(trial, "a.html", "<p>Slow.</p>" * 10**6, "not read within 2 seconds")


@probe(DOCUMENT_MEMORY_BYTES=256 * MIB)
def swelling_document(trial):
    is_refused(trial, "a.html", f"<p>{prose(100 * MIB)}</p>", "too large")


# Vectors


@probe("EMBEDDED_TOKENS", "HOOK_EMBEDDINGS")
def embeddings(trial):
    trial.environment["LLMWIKI_SEMANTIC_ENABLED"] = "true"
    trial.write({"Long.md": "1,2;" * 300 + " zeppelin"})  # One passage, of a token for each character.
    trial.run("index")
    assert "Long.md" in trial.run("search", "zeppelin")
    trial.write({"Many.md": each("The gauge @ was read.\n\n", 1_000)})
    before = trial.json("stats")["vectors"]["embedded"]
    assert before == 4  # Two titles and two passages. The model could not have taken the long one whole.
    trial.hook("UserPromptSubmit", prompt=QUESTION)
    trial.hook("Stop", last_assistant_message=FACT)
    assert trial.json("stats")["vectors"]["embedded"] == before + limits.HOOK_EMBEDDINGS


# Curation

DECISION = "We decided to fire the glaze kiln with propane."


def shown(request, key):
    """The records with this key in what a model was asked."""
    data = request["messages"][0]["content"].partition("\nKNOWN\n")[2]
    return [record for line in data.split("\n") if line.startswith('{"') and key in (record := json.loads(line))]


def memos(*changes):
    sound = {"turns": [1], "kind": "decision", "text": DECISION, "subject": "Firing"}
    return json.dumps({"memos": [sound | change for change in changes]})


@probe("LLM_RETRIES", "REPLY_TOKENS")
def failing_model(trial):
    trial.talk(("s1", DECISION, "Understood."))
    for reply in (500, Completion('{"memos": [' * 2_000, "length"), '{"a": [' * 200_000):
        with trial.model(*[reply] * 10) as model:
            assert trial.run("curate", "--llm", "--apply", code=1)
        assert [request["max_tokens"] for request in model.requests] == [limits.REPLY_TOKENS] * (limits.LLM_RETRIES + 1)
    assert trial.text_in(".").count(DECISION) == 1


@probe("BATCH_TURNS", "BATCH_BYTES", "SHOWN_PROMPT_BYTES", "SHOWN_ANSWER_BYTES")
def batches(trial):
    short = [("s1", f"We decided on gauge {word}.", "Understood.") for word in words(50)]
    trial.talk(*short, *[("s1", f"{DECISION} {n} {prose(200_000)}", prose(200_000)) for n in range(12)])
    with trial.model(*[memos()] * 20) as model:
        trial.run("curate", "--llm")
    asked = [shown(request, "turn") for request in model.requests]
    assert sum(map(len, asked)) == 62 and max(map(len, asked)) == limits.BATCH_TURNS
    for batch in asked:
        prompts, answers = ([size(turn[side]) for turn in batch] for side in ("developer", "agent"))
        assert max(prompts) <= limits.SHOWN_PROMPT_BYTES and max(answers) <= limits.SHOWN_ANSWER_BYTES
        assert sum(prompts + answers) <= limits.BATCH_BYTES


@probe("PROPOSALS", "MEMO_CHARS", "MEMO_WORDS", "MEMO_TURNS", "MEMO_ITEMS", "TITLE_CHARS", "QUOTE_CHARS")
def proposals(trial):
    ids = trial.talk(*[("s1", f"{DECISION} {word}", "Understood.") for word in words(limits.MEMO_TURNS + 1)])
    with trial.model(*[memos(*[{}] * 10_000)] * 3):
        assert f"at most {limits.PROPOSALS}" in trial.run("curate", "--llm", code=1)
    too_much = [{name: prose(MIB)} for name in ("text", "subject", "quote")]
    too_much += [{"text": "a " * (limits.MEMO_WORDS + 1)}, {"asks": list(words(1_000))}]
    with trial.model(memos(*too_much, {}), memos()):
        rejected = trial.json("curate", "--llm")["rejected"]
    causes = limits.MEMO_CHARS, limits.TITLE_CHARS, limits.QUOTE_CHARS, limits.MEMO_WORDS + 1, limits.MEMO_ITEMS
    assert all(f" {cause}" in reason for cause, reason in zip(causes, rejected, strict=True))
    with suppress(InputError):
        trial.wiki.remember(DECISION, kind="decision", subject="Firing", turns=ids)
    assert trial.wiki.memos() == []


@probe("SHOWN_MEMOS_BYTES", "SHOWN_SUBJECTS_BYTES", "QUIET_SECONDS")
def automatic_curation(trial):
    for word in words(150):
        trial.wiki.remember(f"{prose(100)} {word}", kind="fact", subject=f"Gauge of {word}", project="pottery")
    quiet = datetime.now() - timedelta(seconds=limits.QUIET_SECONDS + 60)
    trial.wiki.capture(DECISION, "Understood.", "finished", quiet, project="pottery")
    trial.wiki.capture(DECISION, "Very well.", "going on", project="pottery")
    trial.environment["LLMWIKI_CURATE_AUTO"] = "llm"
    with trial.model(memos()) as model:
        trial.run("curate", "--auto")
    [request] = model.requests
    assert [turn["agent"] for turn in shown(request, "turn")] == ["Understood."]
    assert 0.5 < sum(size(memo["text"]) for memo in shown(request, "id")) / limits.SHOWN_MEMOS_BYTES <= 1
    subjects = request["messages"][0]["content"].partition("\nSUBJECTS\n")[2].partition("\nKNOWN\n")[0]
    assert 0.9 < size(subjects) / limits.SHOWN_SUBJECTS_BYTES <= 1


@probe("LONG_ROUND_BYTES", "DISTILLED_BYTES", "ROUND_BYTES")
def distilling(trial):
    for number in (1, 200):
        call = {"name": "Bash", "arguments": {"command": "make"}, "result": prose(1_000)}
        trial.wiki.capture(f"Make it {number} times.", "Done.", tools=[call] * number)
    trial.environment["LLMWIKI_CURATE_DISTIL"] = "true"
    with trial.model(*[lambda request: prose(MIB) if "END OF RECORD" in str(request) else memos()] * 5) as model:
        trial.run("curate", "--llm", "--apply")
    [record] = [text for one in model.requests if (text := one["messages"][0]["content"].partition("\nRECORD\n")[2])]
    assert "200 times" in record and size(record.removesuffix("\nEND OF RECORD")) <= limits.ROUND_BYTES
    kept = trial.text_in("distilled").partition("\n> ")[2].strip()
    assert kept.endswith("noon.") and size(kept) <= limits.DISTILLED_BYTES


# Storylines


def subjects(number, turns):
    """Conversations that have nothing in common."""
    return [
        (one, f"Add the {one}x {one}y to the {one}z, step {step}.", f"The {one}x {one}y is **in** the {one}z.")
        for one in words(number)
        for step in range(turns)
    ]


@probe("STORYLINE_TURNS", "RENDERED_CARDS", "REPORTED_STORYLINES", "REPORTED_TURNS")
def long_history(trial):
    turns = subjects(40, 50)
    ids = trial.talk(*turns, ("again", *turns[0][1:]), ("once more", *turns[-1][1:]))
    page = trial.run("map", "--html", "-")
    assert page.count("strong>in") == limits.RENDERED_CARDS and page.count("is **in** the") == len(ids)
    homes = {turn_id: one.id for one in trial.wiki.storylines() for turn_id in one.turn_ids}
    assert homes[ids[-2]] != homes[ids[0]] and homes[ids[-1]] == homes[ids[-3]] and len(homes) == len(ids)
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "memory_storylines"}}
    with trial.serving() as server:
        accepted = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        report = server.request(f"/{server.token}/mcp", call, accepted)[2].decode()
    _, *entries = report.split("## ")
    assert len(entries) == limits.REPORTED_STORYLINES and "more are not shown" in report
    assert max(entry.count("turn 2026") for entry in entries) == limits.REPORTED_TURNS


@probe("DEV_LOG_BYTES")
def long_dev_log(trial):
    trial.talk(*subjects(2, 3))
    os.truncate(trial.file("vault/DEV_LOG.json", "{"), 2_000 * MIB)
    assert "aaaax" in trial.run("map")
    assert [path.stat().st_size for path in trial.vault.glob("DEV_LOG.damaged-*")] == [2_000 * MIB]


@probe(DEV_LOG_BYTES=1_000)
def unsaved_storylines(trial):
    trial.talk(*subjects(2, 30))
    assert "aaaax" in trial.run("map") and not (trial.vault / "DEV_LOG.json").exists()


# The server and the page


def page(server, route, **query):
    return server.call(f"/page/{route}?{urlencode(query)}")


@probe("REQUEST_BYTES", "JSON_VALUES")
def long_request(trial):
    with trial.serving() as server:
        for route in ("/api/recall", "/mcp"):
            assert "8 MiB" in server.call(route, {"query": prose(32 * MIB)}, 413)["error"]
        assert "500,000 values" in server.call("/api/recall", {"query": [[]] * 10**6}, 400)["error"]
        assert FACT in server.call("/api/recall", {"query": QUESTION})["text"]


@probe("RENDERED_CHARS", "EMBEDDED_NOTES")
def long_pages(trial):
    trial.write({"Long.md": prose(3 * MIB) + " zeppelin", "Embeds.md": "![[Kiln]]\n\n" * 2_000})
    with trial.serving() as server:
        long, embeds = (page(server, "note", path=path) for path in ("Long.md", "Embeds.md"))
    assert "zeppelin" not in long["html"] and "too long to show" in str(long["problems"])
    assert embeds["html"].count(FACT) == limits.EMBEDDED_NOTES and embeds["html"].count("<a ") == 2_000


@probe("RENDERED_SECONDS")
def slow_page(trial):
    trial.write({"Slow.md": f"{'![' * 1_000}\n\n" * 450 + "A **zeppelin**."})
    with trial.serving() as server:
        assert "A **zeppelin**." in page(server, "note", path="Slow.md")["html"]


@probe("FOUND_NOTES", "COUNTED_NOTES")
def many_found(trial):
    trial.write({f"{word}.md": f"A zeppelin named {word}." for word in words(3_000)})
    with trial.serving() as server:
        first, more = (page(server, "find", query="zeppelin", pages=pages) for pages in (1, 2))
    assert (len(first["notes"]), len(more["notes"])) == (limits.FOUND_NOTES, 2 * limits.FOUND_NOTES)
    assert (first["total"], first["is_exact"]) == (limits.FOUND_NOTES + limits.COUNTED_NOTES, False)


def passes(name):
    """Runs a probe, and prints its row."""
    function, names, lowered = PROBES[name]
    lifted = {} if DEADLINES.keys() & names else DEADLINES
    with scratch() as folder:
        trial, failure = Trial(folder, lifted | lowered), ""
        try:
            with trial.wiki:
                function(trial)
        except Exception:  # noqa: BLE001  The other probes should still run.
            failure = traceback.format_exc(limit=-2)[:2_000]
        trial.wait_for_background()
        seconds, megabytes = map(max, trial.usage())
    tried = ", ".join(f"{one} (lowered to {lowered[one]:,})" if one in lowered else one for one in names)
    print(f"{'FAIL' if failure else 'ok':<5}{name:<20}{seconds:5.1f} s{megabytes:6.0f} MiB  {tried}", flush=True)
    print(failure, end="", flush=True)
    return not failure


if __name__ == "__main__":
    parser = arguments(__doc__, data=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these limits or probes")
    wanted = set(parser.parse_args().names)
    probed = {limit for _, names, _ in PROBES.values() for limit in names}
    if unmatched := probed ^ {name for name in vars(limits) if name.isupper()}:
        print(f"FAIL Each limit needs a probe, and each probe a limit: {', '.join(sorted(unmatched))}")
    if unknown := wanted - probed - PROBES.keys():
        parser.error(f"no such limit or probe: {', '.join(sorted(unknown))}")
    chosen = [name for name, (_, names, _) in PROBES.items() if not wanted or wanted & {name, *names}]
    failed = [name for name in chosen if not passes(name)]
    number = len({limit for name in chosen for limit in PROBES[name][1]})
    print(f"{number} limits, {len(chosen)} probes, {len(failed)} failed; {sum(os.times()[:4]):.0f} s of CPU in all.")
    print(f"Each process was capped at {MEMORY_CAP // MIB:,} MiB of data and {CPU_CAP} s of CPU.")
    sys.exit(bool(failed or unmatched))
