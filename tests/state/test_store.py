"""What cannot be derived is not in the cache, and is shared safely."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from threading import Barrier

import pytest

from llmwiki import VaultError, Wiki


def test_two_prompts_at_once_are_both_kept(vault, wiki):
    together = Barrier(2)

    def ask(session, turn):
        with Wiki(vault) as own:
            together.wait()
            own.before_turn(f"Where is crate {session}{turn}?", session, turn=turn)

    with ThreadPoolExecutor(2) as pool:
        for session in map(str, range(20)):
            list(pool.map(ask, [session] * 2, "ab"))
            asked = [wiki.after_turn("In the shed.", session, turn=turn).user for turn in "ab"]
            assert asked == [f"Where is crate {session}{turn}?" for turn in "ab"]


def test_deleting_the_cache_loses_no_waiting_turn_or_prompt(vault, write, tmp_path):
    write({"chronicle": "A file where the folder should be."})
    with Wiki(vault) as wiki:
        with pytest.raises(VaultError):
            wiki.after_turn("Mira owns the kiln.", "s", prompt="Who owns the kiln?")
        wiki.before_turn("When does the ferry sail?", "s")
    shutil.rmtree(tmp_path / "cache")
    (vault / "chronicle").unlink()
    with Wiki(vault) as wiki:
        wiki.after_turn("At noon.", "s")
        assert [turn.user for turn in wiki.turns()] == ["Who owns the kiln?", "When does the ferry sail?"]


def test_what_the_first_release_left_in_the_cache_is_taken_over_once(wiki):
    cache = wiki._vault().settings.vault_cache
    turn = {"user": "Who owns the kiln?", "assistant": "Mira.", "session": "s", "when": "2026-03-02T09:00:00"}
    turn |= {"project": None, "host": "dsh", "tools": [{"name": "Bash", "arguments": "ls", "result": "kiln"}]}
    prompt = {"text": "When does the ferry sail?", "when": "2026-03-02T09:05:00", "turn": None}
    old = {"unsaved/a.json": turn, f"conversations/{sha256(b's').hexdigest()[:24]}.json": {"prompts": [prompt]}}
    for name, content in old.items():
        (cache / name).parent.mkdir(parents=True)
        (cache / name).write_text(json.dumps({"version": 1, **content}))
    wiki.after_turn("At noon.", "s")
    assert [(one.user, one.assistant) for one in wiki.turns()] == [
        (turn["user"], "Mira."),
        (prompt["text"], "At noon."),
    ]
    assert not list(cache.glob("*/*.json"))


def test_an_unusable_state_folder_is_named_and_the_turn_still_stored(wiki, tmp_path, caplog):
    (tmp_path / "state").write_text("")
    wiki.before_turn("Who owns the kiln?", "s")
    assert wiki.after_turn("Mira.", "s").user == "Who owns the kiln?" and "LLMWIKI_STATE_DIR" in caplog.text
