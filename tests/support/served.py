"""A real `llmwiki serve` process."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit


class Server:
    def __init__(self, process, address):
        self.process, self.address = process, address
        self.port, self.token = urlsplit(address).port, urlsplit(address).path.strip("/")

    def request(self, path, body=None, headers=None):
        """The status, the headers and the body. `headers` replaces the token."""
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        sent = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET" if body is None else "POST", path, data, sent)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def call(self, path, body=None, status=200):
        got, _, content = self.request(path, body)
        assert got == status, content
        return json.loads(content)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


@contextmanager
def serving(vault, *arguments):
    command = [sys.executable, "-m", "llmwiki", "serve", "--vault", str(vault), "--port", "0", *arguments]
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            address = process.stdout.readline().strip()
            assert address, errors.seek(0) or errors.read()
            yield Server(process, address)
        finally:
            process.terminate()
            process.wait(60)
        errors.seek(0)
        assert "Traceback" not in (told := errors.read()), told
