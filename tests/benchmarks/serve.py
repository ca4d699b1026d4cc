"""Time recalls from `llmwiki serve` on DATA/hub and on ten copies of it, then put 16 clients on it for 30 s."""

import json
import os
import random
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
from harness import LLMWIKI, arguments, scratch, seconds

from llmwiki import Wiki

CLIENTS, LOAD_SECONDS = 16, 30


@contextmanager
def serving(vault):
    seconds(LLMWIKI, "index", "--vault", vault)
    with psutil.Popen([LLMWIKI, "serve", "--vault", vault, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline().strip())
            time.sleep(8)
            yield server, lambda: client(address)
        finally:
            server.terminate()


def client(address):
    connection = HTTPConnection(address.netloc)

    def post(route, **body):
        connection.request("POST", f"{address.path}api/{route}", json.dumps(body).encode())
        response = connection.getresponse()
        content = json.load(response)
        if response.status != 200:
            raise SystemExit(f"{route}: {response.status} {content}")
        return content

    return post


def questions(vault):
    """Each is asked once, so none comes from the cache."""
    titles = sorted({note.stem.replace("-", " ") for note in vault.rglob("*.md") if len(note.stem) > 12})
    return [f"how do I set up {title} in my vault?" for title in random.Random(0).sample(titles, 300)]


def latency(name, vault, asked):
    with serving(vault) as (_, connect):
        post, times, tokens = connect(), [], []
        for question in asked:
            started = time.perf_counter()
            tokens.append(post("recall", query=question)["tokens"])
            times.append(1000 * (time.perf_counter() - started))
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{name}: median {median:.1f} ms, 95% under {slow:.1f} ms, {statistics.fmean(tokens):.0f} tokens", flush=True)


def load(vault, asked):
    with serving(vault) as (server, connect), ThreadPoolExecutor(CLIENTS) as pool:
        until = time.monotonic() + LOAD_SECONDS

        def talk(name):
            post, ids = connect(), []
            while time.monotonic() < until:
                number = len(ids)
                question = asked[(name * 19 + number) % len(asked)]
                post("recall", query=question)
                ids.append(post("capture", user=question, assistant=f"Step {number}.", session=str(name))["id"])
            return ids

        talks, sizes = pool.map(talk, range(CLIENTS)), []
        while time.monotonic() < until:
            time.sleep(LOAD_SECONDS / 6)
            sizes.append(round(server.memory_info().rss / 1e6))
        sent = {identity for ids in talks for identity in ids}
    with Wiki(vault) as wiki:
        lost = sent - {turn.id for turn in wiki.turns()}
    print(f"{CLIENTS} clients: {len(sent)} recalls and captures, no error, {len(lost)} lost; MB over time {sizes}")


if __name__ == "__main__":
    hub = arguments(__doc__).parse_args().data / "hub"
    with scratch() as folder:
        vault, asked = shutil.copytree(hub, folder / "hub"), questions(hub)
        latency("hub", vault, asked)
        os.environ["LLMWIKI_SEMANTIC_ENABLED"] = "true"
        latency("hub, with semantic", vault, asked)
        os.environ["LLMWIKI_SEMANTIC_ENABLED"] = "false"
        load(vault, asked)
        for number in range(10):
            shutil.copytree(hub, folder / "ten" / str(number))
        latency("ten copies", folder / "ten", asked)
