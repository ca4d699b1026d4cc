"""The demo's findings are real, and running it leaves nothing behind."""

import os
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support import ROOT

EXAMPLES = ROOT / "examples"
demo = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "demo.py")))
ANSWERS = {
    "keyword": ("entities/Booking API.md", "harbour office"),
    "graph": ("concepts/Idempotency keys.md", "moves no money"),
    "temporal": ("chronicle/daily/2026-03-10.md", "too dense"),
}


@pytest.fixture
def example(tmp_path):
    with demo.open_vault(str(tmp_path / "cache")) as wiki:
        yield wiki


@pytest.mark.parametrize("strategy", ANSWERS)
def test_each_strategy_finds_what_the_others_miss(example, strategy):
    path, answer = ANSWERS[strategy]
    prompt, others = demo.PROMPTS[strategy], ANSWERS.keys() - {strategy}
    [hit] = [hit for hit in example.recall(prompt, now=demo.NOW).hits if answer in hit.text]
    assert (hit.path, list(hit.ranks)) == (path, [strategy])
    assert answer not in example.recall(prompt, strategies=others, now=demo.NOW).text


@pytest.mark.parametrize("prompt", demo.CHATTER)
def test_chatter_gets_silence(example, prompt):
    assert example.recall(prompt, now=demo.NOW).text == ""


def test_the_example_vault_is_healthy(example):
    assert {name: found for name, found in example.health().items() if found} == {}


def test_the_demo_prints_its_findings_without_a_vocabulary_and_leaves_no_trace(tmp_path, home):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in EXAMPLES.rglob("*")}

    before = stamps()
    environment = {name: value for name, value in os.environ.items() if name != "TIKTOKEN_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, EXAMPLES / "demo.py"], env=environment, cwd=home, capture_output=True, text=True, timeout=120
    )

    assert (done.returncode, done.stderr) == (0, "")
    for strategy, (path, _) in ANSWERS.items():
        assert f"Only {strategy} finds {path}" in done.stdout
    assert done.stdout.count("-> 0 tokens") == len(demo.CHATTER)
    assert "## concepts/Idempotency keys.md (2026-02-11)" in done.stdout.partition("<llmwiki-memory>")[2]
    assert stamps() == before
    assert list(tmp_path.rglob("*")) == [home]
