"""Time a first index and a recall on DATA/hub, as whole processes, beside qmd."""

import shutil
import statistics
import time

from harness import LLMWIKI, arguments, medians, scratch, seconds, seconds_and_megabytes

QUESTION = "how do I sync my vault with git?"


def first_index(folder, vault, qmd):
    ours, theirs = [], []
    for _ in range(5):
        for cache in ("cache", ".cache", ".config"):
            shutil.rmtree(folder / cache, ignore_errors=True)
        ours.append(seconds_and_megabytes(LLMWIKI, "index", "--vault", vault))
        theirs.append(seconds_and_megabytes(qmd, "collection", "add", vault, "--name", "hub"))
    (took, memory), (peer, peer_memory) = (map(statistics.median, zip(*runs, strict=True)) for runs in (ours, theirs))
    print(f"first index: {took:.1f} s, {memory:.0f} MB; qmd {peer:.1f} s, {peer_memory:.0f} MB; {took / peer:.2f}x")
    return took


def recall(vault, qmd):
    command = LLMWIKI, "recall", QUESTION, "--vault", vault
    took, peer = medians(31, lambda: seconds(*command), lambda: seconds(qmd, "search", QUESTION))
    memory = seconds_and_megabytes(*command, interval=0.002)[1]
    print(f"recall: {took:.3f} s, {memory:.0f} MB; qmd search {peer:.3f} s; {took / peer:.2f}x")


def ten_copies(folder, vault, one):
    for number in range(10):
        shutil.copytree(vault, folder / "ten" / str(number))
    time.sleep(3)
    took, memory = seconds_and_megabytes(LLMWIKI, "index", "--vault", folder / "ten")
    print(f"ten copies: {took:.1f} s, {memory:.0f} MB; {took / one:.1f} times one copy")


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--qmd", default="qmd", help="qmd's command")
    options = parser.parse_args()
    with scratch() as folder:
        one = first_index(folder, options.data / "hub", options.qmd)
        recall(options.data / "hub", options.qmd)
        ten_copies(folder, options.data / "hub", one)
