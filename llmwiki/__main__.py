"""The `llmwiki` command."""


def main() -> None:
    from llmwiki.cli.app import run

    run()


if __name__ == "__main__":
    main()
