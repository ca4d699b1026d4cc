"""The `llmwiki` command."""

import gc
import os
import sys
import time


def main() -> None:
    gc.set_threshold(50_000)  # Start-up and indexing make many objects and few cycles.
    arguments = command = sys.argv[1:]
    while command and command[0].startswith("-"):
        command = command[2:] if command[0] in ("--vault", "--host") else command[1:]
    # The hook runs before every prompt, and loads none of the command line.
    if command[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        if os.environ.get("LLMWIKI_HELPER"):  # The agent is answering a question of ours.
            return
        _hook(arguments)
    from llmwiki.cli.app import run

    run()


def _hook(arguments: list[str]) -> None:
    from llmwiki.integration import client

    started, attempt = time.monotonic(), client.Attempt()
    try:
        if (attempt := client.try_shortcut(arguments)).output is not None:
            try:
                sys.stdout.buffer.write(attempt.output.encode())
                sys.stdout.buffer.flush()
            finally:
                os._exit(0)
    except OSError:
        pass  # The hook meets the same failure, and logs it.
    from llmwiki.integration import hook

    hook.run(arguments, attempt, started)


if __name__ == "__main__":
    main()
