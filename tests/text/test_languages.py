"""A language is one file, and nothing else needs to know of it."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import llmwiki
from llmwiki.text import cues
from llmwiki.text.sieves import sieve

PACKAGE = Path(llmwiki.__file__).parent
DUTCH = r"""
LASTING = r"\bvoortaan\b"
CONVERSATION_WORDS = "bedankt"
NAMED_PERIODS = {"gisteren": ("day", 1)}
DATES = (("named", "gisteren", "(?P<name>gisteren)"),)
"""
TRIAL = """
from datetime import date
from llmwiki.text import dates, statements, topics
print([one.kind for one in statements.read_turn("Gebruik voortaan tabs in Makefiles", "").statements])
print(topics.topic_words("bedankt"), [str(one.period.first) for one in dates.mentions("gisteren", date(2026, 3, 18))])
"""


@pytest.mark.process
def test_one_new_file_adds_a_language(tmp_path):
    def tried():
        return subprocess.check_output([sys.executable, "-c", TRIAL], cwd=tmp_path, text=True).splitlines()

    copy = shutil.copytree(PACKAGE, tmp_path / "llmwiki")
    assert tried() == ["[]", "['bedankt'] []"]
    (copy / "text/languages/dutch.py").write_text(DUTCH, encoding="utf-8")
    assert tried() == ["['rule']", "[] ['2026-03-17']"]


def test_every_cue_that_is_used_compiles_and_needs_some_text():
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    used = set(re.findall(r"\bcues\.([A-Z_]{2,})\b", source)) - {"NAME"}
    assert "LASTING" in used
    assert [name for name in used if getattr(cues, name)("")] == []
    passed = [name for name in used if sieve(str(getattr(cues, name)))("from now on")]
    assert "LASTING" in passed and "STUCK" not in passed
