"""A long build makes the newest turns ready first, and recall reads what is ready."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from llmwiki import Wiki
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.turns.view import Turns
from llmwiki.index.update import Update

BIRDS = ["heron", "plover", "curlew", "dunlin", "avocet"]


@pytest.fixture(autouse=True)
def days(wiki, set_limits):
    wiki.save("Hide", "The hide faces the saltmarsh.")
    for day, bird in enumerate(BIRDS, 1):
        tools = [{"name": "bash", "arguments": f"count {bird}"}]
        wiki.capture(
            f"Where is the {bird}?", f"The {bird} is on the saltmarsh.", "s", datetime(2026, 3, day), tools=tools
        )
    set_limits(HOOK_INDEX_NOTES=2, FIRST_STAGE_BYTES=1)


@pytest.fixture
def after_first_stage(monkeypatch):
    """Have a function called in another thread, while the build holds its lock."""

    def arrange(function):
        apply, results = Update.apply, []

        def interrupted(*arguments):
            apply(*arguments)
            with ThreadPoolExecutor() as pool:
                results.extend([] if results else [pool.submit(function).result()])

        monkeypatch.setattr(Update, "apply", interrupted)
        return results

    return arrange


def found(wiki):
    text = " ".join(hit.text for hit in wiki.search("saltmarsh", top_k=20))
    return [word for word in ["hide", *BIRDS] if word in text]


def test_the_newest_turns_and_the_notes_come_first(wiki, after_first_stage, caplog):
    with Wiki(wiki.path) as other:
        seen = after_first_stage(lambda: (found(other), other.recall("Where is the avocet?").text))
        assert wiki.sync()["changed"] == 11
        assert seen[0][0] == ["hide", "avocet"] and "avocet" in seen[0][1] and "8 of 11 files" in caplog.text
        assert found(other) == ["hide", *BIRDS]


def test_what_has_changed_since_its_stage_is_not_recalled(wiki, vault, after_first_stage):
    def withdraw():
        assert "faces" in other.recall("What does the hide face?").text
        next(vault.rglob("Hide.md")).write_text("---\nrecall: false\n---\nThe hide faces the saltmarsh.\n")
        return other.recall("What does the hide face?").text

    with Wiki(vault) as other:
        seen = after_first_stage(withdraw)
        wiki.sync()
    assert "faces" not in seen[0]


def test_a_build_that_stops_is_finished_as_if_it_were_one(wiki, after_first_stage, monkeypatch, set_limits):
    def stop():
        raise KeyboardInterrupt

    apply = Update.apply
    after_first_stage(stop)
    with pytest.raises(KeyboardInterrupt):
        wiki.sync()
    monkeypatch.setattr(Update, "apply", apply)
    assert wiki.sync()["changed"] == 8
    staged = wiki.search("curlew on the saltmarsh", top_k=20), wiki.stats()
    set_limits(FIRST_STAGE_BYTES=10**9)
    wiki.sync(rebuild=True)
    assert staged == (wiki.search("curlew on the saltmarsh", top_k=20), wiki.stats())


def test_an_earlier_erasure_does_not_put_the_old_turns_first(wiki, after_first_stage):
    wiki.forget(wiki.turns()[0].id, erase=True)
    cache = wiki._vault().settings.vault_cache
    wiki.close()  # Windows keeps the files that are open.
    shutil.rmtree(cache)
    with Wiki(wiki.path) as other:
        seen = after_first_stage(lambda: (found(other), other._vault().index.turns.read(EVERYTHING, Turns.ids, ())))
        wiki.sync()
        assert seen[0][0] == ["hide", "avocet"] and len(seen[0][1]) == 1
        assert found(other) == ["hide", *BIRDS[1:]]
