"""Recall from the invented vault beside this file: what each strategy adds, silence, and a cited block."""

import tempfile
import textwrap
from datetime import datetime
from pathlib import Path

from llmwiki import Hit, Wiki

VAULT = Path(__file__).parent / "vault"
NOW = datetime(2026, 3, 11, 9, 0)
PROMPTS = {
    "keyword": "what does ERR_MANIFEST_SEALED mean?",
    "graph": "why were customers charged twice?",
    "temporal": "what did we do yesterday?",
}
CHATTER = ("thanks, go on", "what is the capital of Mongolia?")
BUDGET = 260


def open_vault(cache: str) -> Wiki:
    """Estimated token counts need no download. The rest keeps your own cache and settings out of the demo."""
    settings = {
        "context.tokenizer": "estimate",
        "cache.dir": cache,
        "state.dir": cache,
        "enabled": True,
        "context.token_budget": 2000,
        "context.priority": "relevance",
        "context.format": "markdown",
        "retrieve.strategies": list(PROMPTS),
    }
    return Wiki(VAULT, settings=settings)


def found_only_by(wiki: Wiki, strategy: str, prompt: str) -> list[Hit]:
    """The passages that a recall loses when `strategy` is switched off."""
    others = [name for name in PROMPTS if name != strategy]
    found_anyway = {(hit.path, hit.text) for hit in wiki.recall(prompt, strategies=others, now=NOW).hits}
    return [hit for hit in wiki.recall(prompt, now=NOW).hits if (hit.path, hit.text) not in found_anyway]


def show_strategy(wiki: Wiki, strategy: str, prompt: str) -> None:
    print(f"\n{strategy.upper()}: {prompt}")
    hits = found_only_by(wiki, strategy, prompt)
    if not hits:
        print("  Nothing that the other strategies miss.")
    for hit in hits[:2]:
        link = f", linked with {hit.via}" if hit.via else ""
        print(f"  Only {strategy} finds {hit.path}{link}")
        print(textwrap.fill(hit.text, 100, initial_indent="    ", subsequent_indent="    "))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache, open_vault(cache) as wiki:
        print(f"The memory of a ferry booking service: {wiki.stats()['notes']} notes. Today is {NOW:%A %Y-%m-%d}.")
        for strategy, prompt in PROMPTS.items():
            show_strategy(wiki, strategy, prompt)

        print("\nSILENCE: prompts that the vault has no answer to")
        for prompt in CHATTER:
            print(f"  {prompt} -> {wiki.recall(prompt, now=NOW).tokens} tokens")

        context = wiki.recall(PROMPTS["graph"], budget=BUDGET, now=NOW)
        print(f"\nWHAT A MODEL GETS: {PROMPTS['graph']} (an estimated {context.tokens} of {BUDGET} tokens)\n")
        print(context.text)


if __name__ == "__main__":
    main()
