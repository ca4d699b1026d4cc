"""Three tiers of tests, which `--tier` chooses from.

- `quick` runs in pytest's own process, and may start no program but git. It is the default.
- `process` starts real processes. A test asks for it with `@pytest.mark.process`.
- `system` needs a browser, an agent or the embedding model, or soaks. A fixture or `@pytest.mark.system` says so.
"""

import gc
import os
import shutil
import subprocess
from pathlib import PurePath

import pytest

TIERS = ("quick", "process", "system")
_SYSTEM_FIXTURES = {"browser", "model_folder", "dsh"}
_LIGHT_PROGRAMS = ("git", "uname", "ver")  # Python's `platform` runs the last two.
_HAS_GIT = bool(shutil.which("git"))
_IN_MEMORY = "/dev/shm"
_ROOM_BYTES = 4 * 2**30


def seeds(count):
    """The seeds of a random test, or as many as SEEDS says. The first is quick, and the others are a soak."""
    others = range(1, int(os.environ.get("SEEDS", count)))
    return [0, *(pytest.param(seed, marks=pytest.mark.system) for seed in others)]


def tier_of(test):
    if test.get_closest_marker("system") or _SYSTEM_FIXTURES.intersection(test.fixturenames):
        return "system"
    return "process" if test.get_closest_marker("process") else "quick"


def pytest_addoption(parser):
    parser.addoption("--tier", choices=TIERS, help="Run only this tier of tests.")


def pytest_configure(config):
    """Run alone, the quick tier keeps its files in memory. On a disk, much of its time goes to waiting for syncs."""
    if config.getoption("tier") != "quick" or os.name != "posix" or not os.access(_IN_MEMORY, os.W_OK):
        return
    if shutil.disk_usage(_IN_MEMORY).free > _ROOM_BYTES and not os.statvfs(_IN_MEMORY).f_flag & os.ST_NOEXEC:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _IN_MEMORY)


def pytest_collection_modifyitems(config, items):
    if tier := config.getoption("tier"):
        config.hook.pytest_deselected(items=[test for test in items if tier_of(test) != tier])
        items[:] = [test for test in items if tier_of(test) == tier]
    gc.collect()
    gc.freeze()  # Or each full collection would walk every test and every module.


@pytest.fixture
def tier(request):
    return tier_of(request.node)


@pytest.fixture(autouse=True)
def keep_to_tier(tier):
    """Fail a quick test that has started a program, itself or through the product. Skip any test that lacks git."""
    commands, start = [], subprocess.Popen.__init__

    def noting(process, args, *arguments, **options):
        if not _HAS_GIT and args[0] == "git":
            pytest.skip("git is not installed")
        start(process, args, *arguments, **options)
        commands.append([args] if isinstance(args, str) else args)

    with pytest.MonkeyPatch.context() as patch:
        if tier == "quick":  # It makes no TLS connection, and each HTTP client would load every certificate.
            patch.delenv("SSL_CERT_FILE", raising=False)
            patch.setenv("SSL_CERT_DIR", os.devnull)
        patch.setattr(subprocess.Popen, "__init__", noting)
        yield
    others = [command for command in commands if PurePath(command[0]).stem not in _LIGHT_PROGRAMS]
    if others and tier == "quick":
        pytest.fail(f"A quick test started {others[0]}. Give it `@pytest.mark.process`.", pytrace=False)
