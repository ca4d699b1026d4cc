"""The `llmwiki` command."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    command = arguments[2:] if arguments[:1] == ["--vault"] else [word for word in arguments if word[:8] != "--vault="]
    # The hook runs before every prompt, and loads none of the command line.
    if command[:1] == ["hook"] and not {"-h", "--help"} & set(command):
        from llmwiki.hosts import hook

        hook.run(arguments)
    from llmwiki.cli.app import run

    run()


if __name__ == "__main__":
    main()
