"""What repositories, sync tools, editors and plugins leave in a vault, and what of it is recalled."""

import base64
import json
import random
import subprocess
import sys
import textwrap
from contextlib import closing
from datetime import datetime

import pytest

from llmwiki import InputError, VaultError, Wiki
from llmwiki.config.settings import Settings
from llmwiki.model import Edit
from llmwiki.vault.markdown.encoded import without_encoded
from llmwiki.vault.storage.scan import Listing
from llmwiki.vault.storage.watch import Watcher
from llmwiki.vault.storage.writer import Writer
from tests.support.served import serving

FACT = "The gateway listens on port 8443."
ASKED = "Which port does the gateway listen on?"
NOON = datetime(2026, 3, 2, 12)
DAY = "chronicle/daily/2026-03-02.md"
DATA = base64.b64encode(random.Random(0).randbytes(1501)).decode()


def found(wiki, query="gateway"):
    return {hit.path for hit in wiki.search(query, top_k=50)}


def reasons(wiki, kind):
    return {item["path"]: item["reason"] for item in wiki.health()[kind]}


def test_dependencies_backups_and_ignored_folders_are_left_out(wiki, write, vault):
    out = ["node_modules/", "app/Env 3/", "vendor/", "build/", "app/build/", "app/out/", "site/", "tmp/"]
    out += ["logseq/bak/", "graph/logseq/version-files/"]
    kept = ["README.md", "local.md", "out/a.md", "docs/vendor/a.md", "docs/build/a.md", "site/keep.md", "bak/a.md"]
    kept += ["site/kept/a.md"]
    write(dict.fromkeys([*kept, *(f"{folder}{name}" for folder in out for name in ("a.md", "deep/b.md"))], FACT))
    write({"app/Env 3/pyvenv.cfg": "", "vendor/modules.txt": "", "port.bak.md": FACT, "tmp/.gitignore": "*"})
    rules = "\ufeffbuild/\r\n# out\r\nlocal.md\r\n[z-a]\r\nbad\\\r\nsite/*\r\n!site/keep.md\r\n!site/kept/\r\n"
    write({".gitignore": rules, "app/.gitignore": "/out", "docs/.gitignore": "!build/"})
    write({"Links.md": "![[plan.png]] [[Gone]]", "build/plan.png": ""})
    assert found(wiki) == set(kept)
    assert set(reasons(wiki, "left_out")) == set(out) and not reasons(wiki, "skipped")
    assert wiki.health()["dead_links"] == [{"path": "Links.md", "target": "Gone"}]
    with Wiki(vault, settings={"vault.read_ignored": ["build/deep", "tmp"]}) as wider:
        assert found(wider) == {*kept, "build/deep/b.md", "tmp/a.md", "tmp/deep/b.md"}


@pytest.mark.parametrize("rules", ["*", "chronicle/\nconcepts/", "daily/\n*.md", "docs/", "Memory/*"])
@pytest.mark.parametrize("folder", ["", "docs/Memory"])
def test_memory_that_is_kept_out_of_git_is_recalled(vault, write, rules, folder):
    write({".gitignore": rules, "Mine.md": FACT})
    with Wiki(vault, settings={"vault.folder": folder}) as wiki:
        paths = {wiki.capture(ASKED, FACT).path, wiki.save("Gateway", FACT), "Mine.md"}
        assert found(wiki) == paths


@pytest.mark.process
def test_rules_for_hidden_files_load_no_library(vault, write):
    write({".gitignore": ".obsidian/workspace.json\n**/.DS_Store\n.trash/\n", "notes/a.md": FACT})
    script = "import sys, llmwiki; assert llmwiki.Wiki(sys.argv[1]).search('gateway'); print('pathspec' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, vault], text=True).strip() == "False"


def test_a_watcher_follows_rules_and_placeholders(vault, write):
    write({"a/build/x.md": FACT, "a/Plan.md": FACT, "env/x.md": FACT})
    settings = Settings({"vault.path": str(vault)})
    steps = [{"a/.gitignore": "build"}, {"a/build/new/y.md": FACT}, {"env/pyvenv.cfg": ""}, {"a/.Old.md.icloud": ""}]
    with closing(Watcher(settings)) as watcher:
        for files in [{}, *steps, {"a/.gitignore": ""}]:
            write(files)
            assert watcher.listing().fingerprint() == Listing.of(settings).fingerprint()
        assert set(watcher.listing().stamps) == {"a/Plan.md", "a/build/x.md", "a/build/new/y.md"}


def test_conflict_copies_are_reported_and_not_recalled(wiki, write):
    copies = [
        "port.sync-conflict-20260301-101500-ABCDEFG.md",
        "port (Laptop's conflicted copy 2026-03-01).md",
        "port (conflicted copy 2026-03-01 101500).md",
        "port (Conflicted copy Phone (2) 202603011015).md",
        "port (In Konflikt stehende Kopie von Laptop 2026-03-01).md",
        "port_conflict-20260301-101500.md",
        "port_REMOTE_4711.md",
        "net (conflicted copy 2026-03-01)/port.md",
    ]
    notes = ["port.md", "Talk (conflict resolution 2026-03-01).md", "What a conflicted copy is.md", "a_local_1.md"]
    write(dict.fromkeys([*copies, *notes], FACT))
    assert found(wiki) == set(notes) and set(reasons(wiki, "warnings")) == set(copies)


def test_a_turn_that_only_a_conflict_copy_holds_is_recalled(wiki, vault, write):
    wiki.capture(ASKED, FACT, when=NOON)
    shared = (vault / DAY).read_text()
    wiki.capture("Where do the backups go?", "Backups go to the cellar.", when=NOON.replace(hour=13))
    copy = DAY.replace(".md", ".sync-conflict-20260302-140000-ABCDEFG.md")
    write({copy: (vault / DAY).read_text() + "\nA stale remark on herons.\n", DAY: shared.replace("8443", "9443")})
    assert found(wiki) == {DAY} and "8443" not in wiki.recall(ASKED).text
    assert "cellar" in wiki.recall("Where do the backups go?").text and not found(wiki, "herons")
    assert list(reasons(wiki, "warnings")) == [copy]


def test_nothing_is_written_in_place_of_what_icloud_holds(wiki, vault, write):
    evicted = ["concepts/Plan.md", DAY, "summary.md"]
    write({str((path := vault / name).with_name(f".{path.name}.icloud")): "bplist00" for name in evicted})
    write({"Back.md": FACT, ".Back.md.icloud": "bplist00"})
    assert set(skipped := reasons(wiki, "skipped")) == set(evicted) and "not downloaded" in skipped[DAY]
    assert wiki.save("plan", FACT) == "concepts/plan 2.md"
    assert wiki.capture(ASKED, FACT, when=NOON).path in found(wiki)
    with pytest.raises(VaultError, match=r"summary\.md is not downloaded"):
        Writer(Settings({"vault.path": str(vault)})).write([Edit("summary.md", None, b"New")])
    assert not any((vault / name).exists() for name in evicted)
    write({".obsidian/.app.json.icloud": "bplist00"})  # It may exclude notes.
    with pytest.raises(VaultError, match="not downloaded"):
        wiki.recall(ASKED)


@pytest.mark.parametrize("folded", ["", "%%\n"])
@pytest.mark.parametrize("scene", [f"compressed-json\n{DATA[:256]}\n\n{DATA[256:300]}", 'json\n{"type": "rectangle"}'])
def test_a_drawing_gives_only_its_text(wiki, write, folded, scene):
    drawing = (
        "---\n\nexcalidraw-plugin: parsed\n\n---\n==⚠  Switch to EXCALIDRAW VIEW. ⚠== You can decompress\n\n"
        f"{folded}# Excalidraw Data\n\n## Text Elements\nGateway ^a1B2c3D4\n\nport 8443 ^e5F6g7H8\n\n"
        f"## Element Links\na1B2c3D4: [[Other]]\n\n## Drawing\n```{scene}\n```\n%%"
    )
    write({"Net.excalidraw.md": drawing, "Other.md": ""})
    assert [hit.text for hit in wiki.recall("gateway port").hits if "Net" in hit.path] == ["Gateway\nport 8443"]
    assert wiki.read("Net.excalidraw.md") == "Gateway\nport 8443"
    assert wiki.note("Net.excalidraw.md").links == ["Other.md"]


@pytest.mark.parametrize(
    "data",
    [DATA, f"![](data:image/png;base64,{DATA})", "```\n{}\n```".format("\n".join(textwrap.wrap(DATA, 76)))],
    ids=["bare", "image", "wrapped"],
)
def test_encoded_data_is_never_injected(wiki, write, data):
    write({"Gateway.md": f"---\nicon: {DATA}\n---\n{FACT}\n{data}\nThe gateway restarts nightly."})
    wiki.capture("Show the gateway's certificate.", f"The gateway has this:\n{data}")
    for text in (wiki.recall("gateway").text, wiki.read("Gateway.md")):
        assert FACT in text and "restarts nightly" in text
        assert not any(DATA[start : start + 12] in text for start in range(len(DATA) - 12))


def test_hashes_and_addresses_are_not_encoded_data():
    text = "\n".join(random.Random(seed).randbytes(32).hex() for seed in range(9)) + " " + "/some-long_folder" * 20
    assert without_encoded(text) == text


def test_inline_fields_are_properties(wiki, write):
    fields = ["priority:: high", "**Priority**:: high", "- [ ] Call [priority:: high] soon", "Do it (priority:: high)."]
    fields += ["---\npriority: low\n---\n- priority:: high"]
    notes = {f"{number}.md": text for number, text in enumerate(fields)}
    write(notes | {"Code.md": "`[priority:: high]`\n\n```\npriority:: high\n```", "Low.md": "priority:: low\nhigh"})
    wiki.capture("What is the syntax?", "priority:: high")
    assert found(wiki, "[priority:high]") == set(notes)
    assert wiki.note("4.md").properties == {"priority": ["low", "high"]}
    write({"Off.md": f"recall:: false\n{FACT}", "On.md": f"tags:: net, [[ops]]\nsupersedes:: [[0]]\n{FACT}"})
    assert found(wiki, "tag:ops") == {"On.md"} and found(wiki) == {"On.md", "0.md"}  # Linked, and not superseded.


@pytest.mark.parametrize(
    ("embed", "wanted"),
    [
        ("![[Handbook#Freeze]]", {"December", "Hotfixes", "pager"}),
        ("![](Handbook.md#Freeze)", {"December", "Hotfixes", "pager"}),
        ("![[handbook#Freeze#Exceptions|see]]", {"Hotfixes", "pager"}),
        ("![[Handbook#^lunch]]", {"noon"}),
        ("![[Handbook#^desks]]", {"window"}),
        ("![[Handbook#Renamed]]", {"Welcome"}),
    ],
)
def test_an_embed_brings_what_it_names(wiki, write, embed, wanted):
    handbook = (
        "# Intro\nWelcome aboard.\n\n# Freeze\nNothing ships in December.\n\n## Exceptions\nHotfixes may.\n\n"
        "### Who\nAsk whoever has the pager.\n\n# Office\nWe eat at noon. ^lunch\n\n> Sit by the window.\n\n^desks\n"
    )
    write({"Handbook.md": handbook, "Release.md": f"The release checklist for the gateway.\n{embed}"})
    text = wiki.recall("release checklist for the gateway").text
    assert {word for word in ("Welcome", "December", "Hotfixes", "pager", "noon", "window") if word in text} == wanted


@pytest.mark.parametrize("margin", ["", "> "])
def test_every_part_of_a_table_has_its_header(wiki, write, margin):
    rows = [f"| host{number} | {7000 + number} | {'Spare. ' * 90 * (number == 50)}|" for number in range(120)]
    lines = ["Our machines.", "", "| Name | Port | Remark |", "|:--|--:|---|", *rows, "", "Afterword. " * 80]
    write({"Hosts.md": "\n".join(margin + line for line in lines)})
    for word in ("host0", "host117", "Spare"):
        assert wiki.search(word)[0].text.count("| Name | Port | Remark |") == 1
    assert "Remark" not in wiki.recall("afterword").hits[-1].text


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such name.")
def test_a_name_with_terminal_escapes_is_shown_as_text(cli, wiki, write):
    name, cited = "a\x1b]0;x\x07\x9bb", r"a\x1b]0;x\x07\x9bb"
    write({f"{name}.md": f"{FACT} [[Other]]", f"{name}2.md": b"\xff", "Other.md": "More."})
    runs = [cli("recall", "--explain", ASKED), cli("graph", "Other", f"{name}.md"), cli("graph", f"{name}.md")]
    runs += [cli("recall", "--format", "xml", ASKED), cli("search", "gateway"), cli("health")]
    runs += [cli("show", f"{cited}.md"), cli("show", f"{name}.md#Nowhere", code=1)]
    runs += [cli("tool", "memory_search", stdin=json.dumps({"query": "gateway"}))]
    as_json = cli("search", "gateway", "--json").stdout
    assert json.loads(as_json)[0]["path"] == f"{name}.md" and "\x9b" not in as_json
    for output in (run.stdout + run.stderr for run in [*runs, cli("forget", f"{cited}.md", "--yes")]):
        assert cited in output and not set(output) & set("\x1b\x07\x9b")


@pytest.mark.parametrize("excluded", ["chronicle/", "/daily/"])
def test_excluded_chronicles_are_explained_and_can_be_recalled(cli, wiki, write, excluded):
    write({".obsidian/app.json": json.dumps({"userIgnoreFilters": [excluded, "Private/"]}), "Private/a.md": FACT})
    write({"llmwiki.yaml": "vault:\n  read_excluded: [Private]\n"})  # A vault cannot open itself.
    turn, fix = wiki.capture(ASKED, FACT), "config add vault.read_excluded chronicle"
    assert not found(wiki)
    for told in (wiki.start_conversation(), reasons(wiki, "warnings")["chronicle/"], cli("doctor").stdout):
        assert "Obsidian's excluded files" in told and fix in told
    cli(*fix.split())
    assert found(wiki) == {turn.path} and not reasons(wiki, "warnings") and fix not in wiki.start_conversation()


@pytest.mark.process
def test_a_time_at_the_end_of_the_calendar_is_refused(wiki, vault):
    with serving(vault) as server:
        for now in ("0001-01-01T00:00:00+14:00", "0001-01-01T00:00:00", "9999-12-31T23:59:59-14:00"):
            for route in ("/api/recall", "/api/search"):
                assert "now must be" in server.call(route, {"query": "before today", "now": now}, 400)["error"]
    with pytest.raises(InputError, match="now must be"):
        wiki.before_turn(ASKED, session="one", now=datetime.min)
