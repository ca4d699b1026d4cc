"""Time the prompt hook on a copy of DATA/hub, as a whole process and right after a capture, beside qmd search."""

import json
import os
import shutil
import statistics
from itertools import count
from pathlib import Path

from harness import LLMWIKI, arguments, medians, scratch, seconds
from speed import QUESTION

from llmwiki.state import hook_log as log


def hook(vault, name, session, **fields):
    event = {"hook_event_name": name, "session_id": session, "cwd": str(vault.parent), **fields}
    return seconds(LLMWIKI, "hook", "--host", "claude-code", "--vault", vault, stdin=json.dumps(event).encode())


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--qmd", default="qmd", help="qmd's command")
    parser.add_argument("--semantic", action="store_true", help="with the semantic strategy")
    options = parser.parse_args()
    with scratch() as folder:
        os.environ["LLMWIKI_SEMANTIC_ENABLED"] = str(options.semantic)
        vault = shutil.copytree(options.data / "hub", folder / "hub")
        seconds(LLMWIKI, "index", "--vault", vault)
        seconds(options.qmd, "collection", "add", vault, "--name", "hub")
        numbers, stops = count(), []

        def prompt_after_stop():
            """Each prompt opens a new conversation, so that it gets a full injection."""
            number = next(numbers)
            stops.append(hook(vault, "Stop", number - 1, last_assistant_message=f"Try plugin number {number}."))
            return hook(vault, "UserPromptSubmit", number, prompt=QUESTION)

        took, peer = medians(21, prompt_after_stop, lambda: seconds(options.qmd, "search", QUESTION))
        # The hook exits with 0 even when it fails, and failing is quick.
        outcomes = {entry["outcome"] for entry in log.entries(Path(os.environ["LLMWIKI_STATE_DIR"]))}
        if outcomes != {"captured", "injected"}:
            raise SystemExit(f"The hook did not do its work: {outcomes}")
        print(f"prompt hook: {took:.3f} s; qmd search {peer:.3f} s; {took / peer:.2f}x")
        print(f"stop hook: {statistics.median(stops):.3f} s")
