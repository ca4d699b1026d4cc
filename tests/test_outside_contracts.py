"""What installers and hosts require of the files that we ship."""

import json
import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("system", "machine", "held_back"),
    [("darwin", "x86_64", True), ("darwin", "arm64", False), ("linux", "x86_64", False), ("win32", "AMD64", False)],
)
def test_only_an_intel_mac_keeps_the_last_cryptography_with_a_wheel(system, machine, held_back):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (needed,) = (one for one in map(Requirement, listed) if one.name == "cryptography")
    assert needed.marker.evaluate({"sys_platform": system, "platform_machine": machine}) == held_back
    assert list(needed.specifier.filter(["48.0.1", "49.0.0"])) == ["48.0.1"]


def test_the_openclaw_manifest_has_a_schema_and_the_id_of_its_plugin():
    example = (ROOT / "examples/agents/openclaw.mjs").read_text("utf-8")
    manifest = json.loads(re.search(r"^// (\{.*\})", example, re.MULTILINE)[1])
    assert manifest["configSchema"]["type"] == "object"
    assert f'id: "{manifest["id"]}"' in example
