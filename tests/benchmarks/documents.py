"""Real PDFs: whether recall cites the right page, and the speed and memory of `ingest` on Linux.

Usage: python tests/benchmarks/documents.py FOLDER, where FOLDER holds Debian 12's packages debian-reference-en,
texlive-latex-base-doc and r-doc-pdf, unpacked with `dpkg -x`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pypdfium2

from llmwiki import Wiki

TABLES, COLUMNS, LONG = "debian-reference.en.pdf", "ltnews35.pdf", "fullrefman.pdf"
# Model-written. A page is right if its text matches the pattern.
QUESTIONS = [
    (TABLES, "Which letter does ls -l show for a named pipe?", r"p named pipe"),
    (TABLES, "What umask should I use so that my group can write my files?", r"0002 -rw-rw-r--"),
    (TABLES, "Which group lets a user access serial ports?", r"dialout full and direct access"),
    (TABLES, "Which bash key erases the line before the cursor?", r"Ctrl-U erase line before cursor"),
    (TABLES, "How do I get my terminal back after it shows garbage?", r"screen goes berserk"),
    (COLUMNS, "Where must \\DocumentMetadata be placed in a document?", r"be placed before \\documentclass"),
    (COLUMNS, "How can I colour part of a formula without spoiling the spacing?", r"Color in formulas\s+[^. ]"),
    (COLUMNS, "How does a package declare key/value options?", r"\\DeclareKeys"),
    (COLUMNS, "What happens with an empty \\cite?", r"Make \\cite\{\} produce a warning\s+[^. ]"),
    (COLUMNS, "How do I test whether an argument is blank?", r"\\IfBlankTF"),
]


def ask(files, vault):
    pages = {
        name: [" ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(files[name])]
        for name in (TABLES, COLUMNS)
    }
    with Wiki(vault) as wiki:
        wiki.ingest(files[TABLES], files[COLUMNS])
        for name, question, pattern in QUESTIONS:
            right = {str(number) for number, text in enumerate(pages[name], 1) if re.search(pattern, text)}
            context = wiki.recall(question)
            hits = sorted(context.hits, key=lambda hit: -hit.score)
            ranked = [hit.heading.rpartition("Page ")[2] if Path(name).stem in hit.path else "-" for hit in hits]
            rank = next((number for number, page in enumerate(ranked, 1) if page in right), None)
            print(f"passage {rank} of {len(ranked)}: {question} Right: {sorted(right)}; first: {ranked[:3]}")


def measure(source, count, folder):
    part = pypdfium2.PdfDocument.new()
    part.import_pages(pypdfium2.PdfDocument(source), list(range(100, 100 + count)))
    part.save(file := folder / f"{count}.pdf")
    (vault := folder / f"vault-{count}").mkdir()
    started = time.monotonic()
    # A child's peak memory starts at its parent's, so a small process does the measuring.
    script = "import os, resource, sys; os.spawnv(os.P_WAIT, sys.executable, sys.argv[1:]); "
    script += "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used[0] + used[1], used.ru_maxrss)"
    command = [sys.executable, "-c", script, sys.executable, "-m", "llmwiki", "--vault", vault, "ingest", file]
    cpu, peak = map(float, subprocess.check_output(command).split()[-2:])
    took = time.monotonic() - started
    print(f"{count} pages: {took:.1f} s ({count / took:.0f} a second), {cpu:.1f} s of CPU, {peak / 1024:.0f} MiB")


if __name__ == "__main__":
    found = {name: next(Path(sys.argv[1]).rglob(name)) for name in (TABLES, COLUMNS, LONG)}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {
            "HOME": scratch,
            "LLMWIKI_CACHE_DIR": f"{scratch}/cache",
            "LLMWIKI_STATE_DIR": f"{scratch}/state",
        }
        (Path(scratch) / "vault").mkdir()
        ask(found, Path(scratch) / "vault")
        for pages in (50, 500):
            measure(found[LONG], pages, Path(scratch))
