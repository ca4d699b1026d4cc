"""A prompt finds its answer however the two are spelled, worded or buried."""

import os
import random
import unicodedata
from datetime import date, datetime

import pytest

from llmwiki import Wiki
from llmwiki.text.dates import written_span

NOW = datetime(2026, 3, 18, 12)  # A Wednesday, in week 12.
NOTES = {
    "ko1.md": "배포는 매주 화요일에 진행한다.",
    "ko2.md": "키는 금고에 보관합니다.",
    "he.md": "הַשָּׁרָת נִמְצָא בַּמַּרְתֵּף",
    "ar.md": "الْمِفْتَاحُ عِنْدَ الرَّحْمٰنِ",
    "tr.md": "Koridordaki ışık bozuk. İzmir ofisi bakacak.",
    "de1.md": "Die Kündigungsfrist beträgt drei Monate.",
    "de2.md": "Der Vertrag für die Wartung liegt bei der Verwaltung.",
    "nl.md": "De ziektekostenverzekering wordt door het bedrijf betaald.",
    "sv.md": "Vi har en uppsägningstid som är på tre månader och den gäller alla.",
    "joined.md": "Releases need a signoff from Mira.",
    "hyphened.md": "The roll-out starts with an e-mail.",
    "spaced.md": "The health check runs hourly.",
}


def paths(context):
    return list(dict.fromkeys(hit.path for hit in context.hits))


@pytest.mark.parametrize("engine", ["tantivy", "memory"])
def test_spellings_find_each_other(vault, write, engine):
    write(NOTES)
    wanted = {
        "ko1.md": ["배포를 언제 하나요?", "배포가 언제인가요", "배포에 대해", "배포"],
        "ko2.md": ["키를 어디에 두나요?", "키가 어디 있어요?", "금고는?"],
        "he.md": ["איפה השרת נמצא", "השרת", "במרתף"],
        "ar.md": ["أين المفتاح", "الرحمن", "المفـــتاح"],
        "tr.md": ["IŞIK", "isik", "KORİDORDAKİ", "izmir"],
        "de1.md": ["Welche Frist gilt bei Kündigung?", "Fristen", unicodedata.normalize("NFD", "Kündigung")],
        "de2.md": ["Wo ist der Wartungsvertrag?"],
        "nl.md": ["Wie betaalt de verzekering?", "kosten"],
        "sv.md": ["Vilken tid gäller vid uppsägning?", "uppsägning"],
        "joined.md": ["sign-off", "sign off", "who gives the sign off?", "sign_off"],
        "hyphened.md": ["rollout", "roll out", "email"],
        "spaced.md": ["healthcheck", "health-check", "healthchecks"],
    }
    with Wiki(vault, settings={"index.engine": engine}) as wiki:
        for path, prompts in wanted.items():
            for prompt in prompts:
                assert paths(wiki.recall(prompt))[:1] == [wiki.search(prompt)[0].path] == [path], prompt
        for prompt in ("점심을 언제 하나요?", "쿠키를 주문합니다", "Wo ist der Rag?", "Wann kommt der Zug?", "lease"):
            assert wiki.recall(prompt).text == "", prompt


def test_a_word_comes_before_its_compounds(wiki, write):
    write({"a.md": NOTES["de1.md"], "b.md": "Die Frist ist für die Miete."})
    assert paths(wiki.recall("Frist")) == ["b.md", "a.md"]


@pytest.mark.parametrize(
    ("names", "first", "last"),
    [
        ("2026-W11|2026W11|2026_w11 review|Week 11, 2026|2026/W11|KW 11 2026", (2026, 3, 9), (2026, 3, 15)),
        ("2026-W01", (2025, 12, 29), (2026, 1, 4)),
        ("2026-01|2026.01|January 2026|2026-Jan|2026/01-January|2026年1月|2026년 1월", (2026, 1, 1), (2026, 1, 31)),
        ("2025-Q4|Q4 2025 goals|2025/Q4", (2025, 10, 1), (2025, 12, 31)),
        ("Journal/2025", (2025, 1, 1), (2025, 12, 31)),
    ],
)
def test_a_name_gives_a_span(names, first, last):
    for name in names.split("|"):
        assert written_span(f"{name}.md") == (date(*first), date(*last)), name


@pytest.mark.parametrize("name", ["2026-W60", "2026-13", "2026-03-02", "Trends in 2025", "Q1", "2026/Plans", "W11"])
def test_other_names_give_none(name):
    assert written_span(f"{name}.md") is None


def test_periodic_notes_belong_to_their_period(wiki, write):
    write({"2026-W11.md": "Fixed the roof.", "2026-W10.md": "Dug a pond.", "2026-01.md": "Moved house."})
    write({"2025-Q4.md": "Sold the boat.", "2026-03-09.md": "Bought tiles."})
    wanted = {
        "what did I do last week?": {"2026-W11.md", "2026-03-09.md"},
        "what happened in January?": {"2026-01.md"},
        "what happened last quarter?": {"2025-Q4.md"},
        "in Q4": {"2025-Q4.md"},
        "week 10 of 2026": {"2026-W10.md"},
        "March 9th": {"2026-03-09.md"},
        "March 11th": {"2026-W11.md"},
        "October 1st": set(),
        "today": set(),
    }
    assert {prompt: set(paths(wiki.recall(prompt, now=NOW))) for prompt in wanted} == wanted
    assert [hit.path for hit in wiki.search("", since="2026-01-20", until="2026-02-20")] == ["2026-01.md"]


def test_a_period_gets_its_entries_however_it_is_asked_for(wiki, write, vault):
    write({"Meetings.md": "The standup is at nine. Disputes are settled by vote."})
    os.utime(vault / "Meetings.md", (1e9, 1e9))
    wiki.capture("Which font?", "Garamond.", "a", datetime(2026, 2, 2, 9))
    week = {
        wiki.capture(
            "Which queue for reminders?", "Dramatiq, since Celery is heavy.", "b", datetime(2026, 3, 10, 9)
        ).id,
        wiki.capture("Is the dust gone?", "It settled overnight.", "c", datetime(2026, 3, 12, 9)).id,
    }
    for prompt in (
        "remind me what we settled last week",
        "give me a standup summary of last week",
        "write a standup summary of last week",
        "catch me up on last week",
        "what have we been wrestling with last week?",
        "I need bullet points for my manager covering last week",
        "last week's takeaways",
        "draft my standup for last week",
        "Condense last week",
        "帮我梳理上周",
    ):
        assert {hit.turn_id for hit in wiki.recall(prompt, now=NOW).hits} - {None} == week, prompt
    for prompt in (
        "what did we decide about kubernetes last week?",
        "did we mention Kafka last week?",
        "who won the football match last week?",
        "add a filter for last week",
        "I need a recipe for today",
    ):
        assert wiki.recall(prompt, now=NOW).text == "", prompt
    assert "dust" not in wiki.recall("which queue did we pick last week?", now=NOW).text


def log(*buried, separator="\n"):
    """100 KB in which no two lines are alike."""
    chance = random.Random(1)

    def noise():
        name = "".join(chance.choices("bcdfghjklmnpqrstvwxz", k=9))
        return f"2026-03-10 09:{chance.randrange(60):02}:00 INFO worker {name} served request in {chance.random()} s"

    lines = [noise() for _ in range(1300)]
    return separator.join([*lines[:600], *buried, *lines[600:]])


def test_a_long_paste_is_answered_by_its_error_and_its_names(wiki, write):
    write({f"n{number}.md": f"The worker served request {number} and wrote an info line." for number in range(40)})
    write({"2026-03-10.md": "Painted the shed.", "Pool.md": "If the connection pool is exhausted, raise its size."})
    turn = wiki.capture("Why does billing crash?", "`load_invoice` needs the customer to be imported first.")
    assert len(log()) > 100_000
    for separator in ("\n", "\r\n", " "):
        assert paths(wiki.recall(log("ERROR connection pool exhausted", separator=separator)))[0] == "Pool.md"
        assert wiki.recall(log("  at load_invoice (ledger:3)", separator=separator)).hits[0].turn_id == turn.id
    failing = [f"ERROR retry {number} of upload failed" for number in range(300)]
    found = paths(wiki.recall(log(*failing, "FATAL connection pool exhausted", *failing), now=NOW))
    assert found[0] == "Pool.md" and "2026-03-10.md" not in found


@pytest.mark.parametrize(
    "prompt",
    [
        "¿Por qué falla load_invoice cuando importamos los pedidos antiguos del almacén?",
        "Warum stürzt load_invoice beim nächtlichen Abgleich der alten Bestellungen immer ab?",
        "Dlaczego load_invoice zawsze przerywa nocne przetwarzanie starych zamówień?",
        "为什么每天晚上同步旧订单的时候load_invoice会崩溃？",
        "Почему load_invoice падает при ночной сверке старых заказов?",
    ],
)
def test_a_prompt_in_another_language_is_answered_by_its_identifiers(wiki, prompt):
    turn = wiki.capture("Why does billing crash?", "`load_invoice` needs the customer to be imported first.")
    assert wiki.recall(prompt).hits[0].turn_id == turn.id
    assert wiki.recall(prompt.replace("load_invoice", "sync_stock")).text == ""


def test_a_turn_is_a_hit_of_its_own(wiki, cli):
    tools = [{"name": "Bash", "arguments": "ls", "result": "zeppelin gondola"}]
    turns = [
        wiki.capture(
            f"Where is zeppelin {number}?",
            "In the north hangar." if number % 22 else "In the south hangar.",
            "s",
            datetime(2026, 3, 10 + number // 22, 9, number % 22),
            tools=tools if number in (0, 1) else (),
        ).id
        for number in range(66)
    ]

    def found(query, top_k=99):
        return sorted(hit.turn_id for hit in wiki.search(query, top_k))

    assert len(set(found("zeppelin", 50))) == 50
    assert found("zeppelin") == found("kind:chronicle") == found("zeppelin -path:raw/") == sorted(turns)
    assert found("zeppelin -south") == found('zeppelin -"south hangar"') == sorted(set(turns) - set(turns[::22]))
    assert (
        found("zeppelin -kind:raw") == found("zeppelin -tool:bash") == found("zeppelin -gondola") == sorted(turns[2:])
    )
    assert "Only the best 50" in cli("search", "zeppelin", "--top-k", 50).stderr
    assert cli("search", "zeppelin", "--top-k", 66).stderr == ""
