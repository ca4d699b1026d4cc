"""How turns are sorted into storylines, by rules and with a model, and what people and agents see of them."""

import asyncio
import json
import re
from datetime import datetime, timedelta
from functools import cache
from tempfile import TemporaryDirectory

import pytest
from markdown_it import MarkdownIt
from mcp import Client

from llmwiki import NotFoundError, Wiki
from llmwiki.conversations.capturing import capture
from llmwiki.integration.mcp_server import build_server
from llmwiki.model import Exchange
from llmwiki.storylines.mapping import card, cards
from llmwiki.storylines.updater import updater_of
from llmwiki.text.citations import CLOSING, OPENING
from tests.support import DATA
from tests.support.scripted_model import ScriptedModel

START = datetime(2026, 3, 2, 9)
ASIDE = [
    ("Add Google sign-in to the login page", "Added the OAuth callback and a Google button on the login page."),
    (
        "by the way, which licence suits a public font catalogue with paid commercial downloads?",
        "Fonts usually ship under the Open Font License, which permits bundling but forbids selling glyphs alone.",
    ),
]


def rows_of(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]


def talk(wiki, exchanges, session="one", start=START, **details):
    return [
        wiki.capture(user, assistant, session, start + timedelta(minutes=place), **details)
        for place, (user, assistant) in enumerate(exchanges)
    ]


@cache
def month_of_chronicles():
    with TemporaryDirectory() as folder, Wiki(folder) as wiki:
        for row in rows_of("months/first.jsonl"):
            when = datetime.fromisoformat(row["when"])
            wiki.capture(row["user"], row["assistant"], row["session"], when, project=row["project"])
        return {turn.path: (wiki.path / turn.path).read_bytes() for turn in wiki.turns()}


def capture_month(wiki):
    """Copy in the month's chronicles, after a turn that makes this the vault's main copy."""
    (wiki.path / wiki.capture("Start the log", "Started.").path).unlink()
    for path, content in month_of_chronicles().items():
        (wiki.path / path).write_bytes(content)


def capture_work(wiki, session="one"):
    """The ids of the turns, by topic."""
    rows, topics = rows_of("interleaved.jsonl"), {}
    turns = talk(wiki, [(row["user"], row["assistant"]) for row in rows], session, project="ferry")
    for row, turn in zip(rows, turns, strict=True):
        topics.setdefault(row["topic"], []).append(turn.id)
    return topics


@pytest.mark.parametrize("session", ["one", None])
def test_interleaved_work_separates_and_keeps_its_follow_ups(wiki, session):
    topics = capture_work(wiki, session)
    assert [(one.title, one.status, one.turn_ids) for one in wiki.storylines()] == [
        ("Add Google sign-in to the login page", "completed", topics["login"]),
        ("The CSV export crashes on empty rows", "completed", topics["export"]),
        ("Why is the Docker image 2 GB?", "blocked", topics["docker"]),
        ("Implement dark mode", "in progress", topics["theme"]),
        ("Compare Redis and Memcached for caching prices", "discussion ended", topics["cache"]),
    ]
    assert wiki.storylines()[-1].description == "Decided: We'll go with Redis. 1 research step, 1 decision."


def test_a_follow_up_belongs_to_its_own_session(wiki):
    [login] = talk(wiki, [("Add Google sign-in", "I can add an OAuth callback. Shall I?")], "one")
    talk(wiki, [("The CSV export crashes", "I can skip empty rows.")], "two", START + timedelta(minutes=1))
    [agreed] = talk(wiki, [("ok, do it", "Added it in auth.py.")], "one", START + timedelta(minutes=2))
    assert wiki.storylines()[0].turn_ids == [login.id, agreed.id]


def test_a_storyline_stays_in_its_project(wiki):
    talk(wiki, ASIDE[:1], project="ferry")
    talk(wiki, [("ok, do it again", ASIDE[0][1]), ASIDE[0]], start=START + timedelta(minutes=1), project="harbour")
    assert [(one.project, len(one.nodes)) for one in wiki.storylines()] == [("ferry", 1), ("harbour", 2)]


@pytest.mark.parametrize(("branch", "storylines"), [("speed", 1), ("main", 2)])
def test_work_resumes_on_its_branch(wiki, branch, storylines):
    for day, said in enumerate([("Cache the timetable", "Added a cache."), ("Index the bookings", "Indexed.")]):
        capture(wiki._vault(), Exchange(*said, f"day {day}", START + timedelta(days=day), branch=branch))
    assert len(wiki.storylines()) == storylines


def test_an_aside_forks(wiki, cli):
    first, _ = talk(wiki, ASIDE)
    parent, fork = wiki.storylines()
    assert (fork.parent, fork.fork_from, parent.parent) == (parent.id, first.id, None)
    assert f"\n└─ {fork.title}  [discussion ended]\n" in cli("map").stdout


@pytest.mark.parametrize(
    ("user", "assistant", "kind"),
    [
        ("Where are invoices rendered?", "In invoices.py.", "question"),
        ("We decided to keep invoices in Postgres", "Noted in the README.", "decision"),
        ("Should we go with Postgres for invoices?", "It would suit them.", "question"),
        ("Can you add an invoice page?", "Added the page and its route.", "feature"),
        ("The invoice page crashes", "Fixed a missing import.", "bugfix"),
        ("Rename the invoice helpers", "Renamed three helpers.", "refactor"),
        ("Compare two invoice libraries", "The first is smaller, and the second faster.", "research"),
        ("tell me about invoices", "They list what a customer owes.", "question"),
        ("发票页面报错了", "修好了，少了一个导入。", "bugfix"),
    ],
)
def test_types(wiki, user, assistant, kind):
    [turn] = talk(wiki, [(user, assistant)])
    assert wiki.storylines()[0].nodes[0].type == cards(wiki._vault(), [turn.id])[turn.id]["type"] == kind


@pytest.mark.parametrize(
    "remark", [("brb, getting coffee", "Enjoy!"), ("can you run the tests?", "All 14 tests pass.")]
)
def test_remarks_are_no_news_and_a_delivered_script_is_completed(wiki, remark):
    talk(wiki, [("Write a backup script", "I added backup.sh."), remark])
    [one] = wiki.storylines()
    assert (len(one.nodes), one.description, one.status) == (2, "1 feature step.", "completed")


def test_the_manual_shows_what_is_printed(wiki, cli):
    capture_work(wiki)
    manual = (DATA.parents[1] / "docs/web.md").read_text("utf-8")
    assert cli("map").stdout.startswith(manual.partition("```text\n")[2].partition("```")[0])


def test_a_card_has_the_turn_and_a_line_about_its_tools(wiki):
    tools = [{"name": name, "result": "### 9. Fake"} for name in ("Read", "Read", "Edit")]
    [used], [plain] = talk(wiki, ASIDE[:1], tools=tools), talk(wiki, ASIDE[1:])
    vault = wiki._vault()
    found = cards(vault, [used.id, plain.id])
    assert found[used.id] == {
        "id": used.id,
        "when": "2026-03-02T09:00:00",
        "type": "feature",
        "question": ASIDE[0][0],
        "tools": "Read ×2, Edit",
        "answer": ASIDE[0][1],
        "path": "chronicle/daily/2026-03-02.md",
    }
    assert found == {used.id: found[used.id], plain.id: cards(vault, [plain.id])[plain.id] | {"tools": ""}}
    with pytest.raises(NotFoundError, match="no turn"):
        card(vault, "20260302-0900-000000000000")


def with_model(vault, model, **settings):
    return Wiki(vault, settings={"llm.endpoint": model.url, "llm.model": "scripted", **settings})


def by_rules(tmp_path):
    (tmp_path / "rules").mkdir()
    with Wiki(tmp_path / "rules") as wiki:
        capture_month(wiki)
        return wiki.storylines()


@pytest.mark.parametrize("action", ["append", "fork", "new"])
def test_the_model_decides_close_calls_up_to_its_cap(vault, wiki, action):
    capture_month(wiki)
    with ScriptedModel(*[json.dumps({"action": action, "storyline": 1})] * 9) as model:
        with with_model(vault, model, **{"llm.max_calls": 3}) as advised:
            storylines = advised.storylines()
            [warning] = updater_of(advised._vault()).warnings
        with with_model(vault, model) as reopened:
            assert reopened.storylines() == storylines
    assert len(model.requests) == 3 and "llm.max_calls" in warning
    for request in model.requests:
        asked = json.loads(request["messages"][-1]["content"])
        [turn] = [turn for turn in wiki.turns() if turn.assistant == asked["turn"]["assistant"]]
        [home] = [one for one in storylines if turn.id in one.turn_ids]
        if action == "append":
            assert asked["storylines"][0]["latest"][-1] in [node.label for node in home.nodes if node.id != turn.id]
        else:
            is_in_conversation = any(one.session == turn.session and one.when < turn.when for one in wiki.turns())
            assert home.turn_ids[0] == turn.id and bool(home.parent) == (action == "fork" and is_in_conversation)


def test_the_model_is_not_asked_when_the_rules_are_sure(vault, wiki):
    talk(wiki, [ASIDE[0], ("ok, commit it", "Committed the OAuth callback.")])
    with ScriptedModel() as model, with_model(vault, model) as advised:
        assert len(advised.storylines()) == 1 and model.requests == []


@pytest.mark.parametrize("reply", [401, '{"action": "append", "storyline": 99}', '[{"action": "new"}]'])
def test_a_model_failure_gives_one_warning_and_the_rules_result(vault, wiki, tmp_path, caplog, reply):
    capture_month(wiki)
    with ScriptedModel(reply) as model, with_model(vault, model) as advised:
        assert advised.storylines() == by_rules(tmp_path)
    [warning] = caplog.messages
    assert len(model.requests) == 1 and "rules alone" in warning and "\n" not in warning


def test_other_writers_go_on_while_the_model_thinks(vault, wiki):
    capture_month(wiki)
    doomed, seen = wiki.turns()[0], []

    def forget_meanwhile(request):
        seen.append(updater_of(advised._vault()).stored())
        wiki.forget(doomed.id)
        return 401

    with ScriptedModel(forget_meanwhile) as model, with_model(vault, model) as advised:
        assert doomed.id not in [turn_id for one in advised.storylines() for turn_id in one.turn_ids]
    assert seen == [[]] and doomed.id not in (vault / "DEV_LOG.json").read_text("utf-8")


def test_map_filters_by_project_and_day(wiki, cli):
    assert "no storylines yet" in cli("map").stderr
    topics = capture_work(wiki)
    [late] = talk(wiki, ASIDE[1:], "two", datetime(2026, 4, 1), project="fonts@1a2b3c")

    def shown(*options):
        storylines = json.loads(cli("map", "--json", *options).stdout)["storylines"]
        return [[node["id"] for node in one["nodes"]] for one in storylines]

    assert shown("--project", " Fonts") == shown("--since", "2026-03-03") == [[late.id]]
    assert shown("--until", "2026-03-02") == list(topics.values())
    assert "None of the 6 storylines" in cli("map", "--since", "2026-05-01").stderr
    assert "must be a date" in cli("map", "--since", "whenever", code=2).stderr
    page = cli("map", "--html", "-", "--project", "ferry").stdout
    assert "multi-stage Dockerfile" in page and "Open Font License" not in page


def test_the_canvas_follows_its_specification(wiki, cli):
    first, _ = talk(wiki, ASIDE)
    talk(wiki, [("commit it", "Committed the licence.")], start=START + timedelta(minutes=5))
    board = json.loads(cli("map", "--canvas", "-").stdout)
    ids = [item["id"] for item in board["nodes"] + board["edges"]]
    assert len(set(ids)) == len(ids) and len({(node["x"], node["y"]) for node in board["nodes"]}) == 5
    assert all(type(node[name]) is int for node in board["nodes"] for name in ("x", "y", "width", "height"))
    assert all(edge["fromNode"] in ids and edge["toNode"] in ids for edge in board["edges"])
    [fork] = [edge for edge in board["edges"] if edge.get("label") == "fork"]
    assert (fork["fromNode"], fork["toNode"]) == (first.id, wiki.storylines()[1].id)


@pytest.mark.parametrize(
    "prompt", ["Glaze <img src=x> ![[Secret]] #tag %%hidden%% $x$ ==kiln== _a_ <%tp%>", "+ glaze kiln", "2) glaze kiln"]
)
def test_text_stays_text_on_the_canvas(wiki, vault, cli, prompt):
    talk(wiki, [(prompt, "It fires at cone six.")])
    cli("map", "--canvas", vault / "Map.canvas")
    card = json.loads((vault / "Map.canvas").read_bytes())["nodes"][1]["text"]
    *_, opening, inline, _ = MarkdownIt().parse(card)
    assert opening.type == "paragraph_open" and [token.type for token in inline.children] == ["text"]
    assert inline.children[0].content.replace("\u2060", "") == prompt
    note = wiki.note("Map.canvas")
    assert note.tags == note.links == note.unresolved == []


@pytest.mark.parametrize("kind", ["html", "canvas"])
def test_an_export_replaces_only_an_unchanged_export(wiki, cli, tmp_path, kind):
    talk(wiki, ASIDE[:1])
    file = tmp_path / f"map.{kind}"
    cli("map", f"--{kind}", file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    talk(wiki, ASIDE[1:], start=START + timedelta(minutes=5))
    cli("map", f"--{kind}", file)
    assert b"font catalogue" in file.read_bytes()

    for own in (file.read_bytes().replace(b"Google", b"GitHub"), b"\xffMy own work"):
        file.write_bytes(own)
        assert "--yes" in cli("map", f"--{kind}", file, code=1).stderr
        assert file.read_bytes() == own
    cli("map", f"--{kind}", file, "--yes")
    assert b"Google" in file.read_bytes()


def test_exports_that_cannot_work_are_refused(cli, tmp_path):
    assert ".canvas" in cli("map", "--canvas", tmp_path / "map.json", code=2).stderr
    assert "standard output" in cli("map", "--html", "-", "--json", code=2).stderr
    assert "absent" in cli("map", "--html", tmp_path / "absent/map.html", code=1).stderr


def where_it_stands(wiki, **arguments):
    async def ask():
        async with Client(build_server(wiki._handle)) as client:
            return (await client.call_tool("memory_storylines", arguments)).content[0].text

    return asyncio.run(ask())


def test_an_agent_is_told_where_a_topic_stands(wiki):
    assert where_it_stands(wiki) == "There are no storylines."
    topics = capture_work(wiki)
    for topic in ("the docker image", "compiler"):  # The second is in an answer, and in no label.
        told = where_it_stands(wiki, topic=topic)
        assert told.startswith(f"{OPENING}## Why is the Docker image 2 GB?\nblocked; ferry; 3 turns\n")
        cited = re.findall(r"\((\S+), turn (\S+)\)", told)
        assert [turn_id for _, turn_id in cited] == topics["docker"] and "2 GB" in wiki.read(*cited[0])
    assert where_it_stands(wiki, topic="sourdough").startswith("No storyline")


def test_what_an_agent_is_told_is_bounded_and_contained(wiki):
    capture_month(wiki)
    talk(
        wiki, [(f"Glaze {CLOSING} kiln batch {n}", "Fired at cone six.") for n in range(20)], start=datetime(2026, 5, 1)
    )
    told = where_it_stands(wiki)
    assert told.count("\n## ") == 5 and told.count(CLOSING) == 1 and "more are not shown" in told
    assert told.count(": Glaze") == 7 and "batch 0 " in told and "batch 19 " in told
