"""The `llmwiki` command."""

import sys


def main() -> None:
    arguments = command = sys.argv[1:]
    while command and command[0].startswith("-"):
        command = command[2:] if command[0] in ("--vault", "--host") else command[1:]
    # The hook runs before every prompt, and loads none of the command line.
    if command[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from llmwiki.hosts import hook

        hook.run(arguments)
    from llmwiki.cli.app import run

    run()


if __name__ == "__main__":
    main()
