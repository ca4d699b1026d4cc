"""Time embedding on DATA/hub beside bare onnxruntime, and a search over 300,000 vectors."""

import os
import statistics
import time

import numpy as np
import onnxruntime
import tokenizers
from harness import arguments, scratch

from llmwiki import Wiki, limits
from llmwiki.index.scope import EVERYTHING
from llmwiki.index.vectors import backlog, models
from llmwiki.index.vectors.file import VectorFile

SAMPLE = 4000


def bare_rate(texts, network, tokenizer, batch):
    """Texts a second with onnxruntime's own threads, counting neither tokenising nor pooling."""
    session, tokenizer = onnxruntime.InferenceSession(network), tokenizers.Tokenizer.from_file(tokenizer).compile()
    encoded = (tokenizer.encode(text, padding=None, truncation=None).ids[: limits.EMBEDDED_TOKENS] for text in texts)
    rows, inputs = sorted(encoded, key=len), []
    for start in range(0, len(rows), batch):
        group = rows[start : start + batch]
        ids = np.array([row + [0] * (len(group[-1]) - len(row)) for row in group])
        inputs.append({"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": ids * 0})
    started = time.perf_counter()
    for feed in inputs:
        session.run(None, feed)
    return len(texts) / (time.perf_counter() - started)


def embedding(vault):
    """Ours is timed from the first text of `sync` to the last of a sample, which bare onnxruntime then embeds."""
    moments = {}

    def note(task, done, total):
        if task == "Embedding":
            moments[done] = time.perf_counter()

    with Wiki(vault, progress=note) as wiki:
        wiki.sync()
        done, parts = min(count for count in moments if count >= min(SAMPLE, max(moments))), wiki._vault()
        texts = parts.index.read(EVERYTHING, lambda view: backlog._texts(view, backlog._wanted(view)[:done]))
        files = models.fetch(models.EmbeddingModel.of(parts.settings), again=False)
    ours = done / (moments[done] - moments[0])
    bare = max(bare_rate(list(texts.values()), *files, batch) for batch in (8, 32))
    print(f"embedding: {ours:.0f} texts/s; bare {bare:.0f}; {ours / bare:.2f}x, on {os.cpu_count()} cores")
    print(f"all {max(moments):,} texts: {max(moments.values()) - moments[0]:.0f} s")


def search(folder, count=300_000, width=384):
    random = np.random.default_rng(0)
    file = VectorFile(folder / "vectors", width, 0)
    for _ in range(count // 10_000):
        file.append(random.integers(-(2**63), 2**63, 10_000).tolist(), random.standard_normal((10_000, width)))
    times = []
    for query in random.standard_normal((51, width), np.float32):
        started = time.perf_counter()
        VectorFile(folder / "vectors", width, count).nearest(query, 150)
        times.append(time.perf_counter() - started)
    print(f"search over {count:,} vectors, mapped afresh each time: {1000 * statistics.median(times):.1f} ms")


if __name__ == "__main__":
    data = arguments(__doc__).parse_args().data
    with scratch() as folder:
        os.environ["LLMWIKI_SEMANTIC_ENABLED"] = "true"
        embedding(data / "hub")
        search(folder)
