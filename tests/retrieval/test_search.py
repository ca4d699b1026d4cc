"""Search operators and filters."""

import os
import unicodedata
from datetime import date, datetime

import pytest

from llmwiki import InputError

NOW = datetime(2026, 3, 18, 12)
SOUP, STEW, PLAN, DAY = "Food/Soup.md", "Food/Old stew.md", "Plan - draft [old].md", "chronicle/daily/2026-03-10.md"


@pytest.fixture(autouse=True)
def notes(write, vault):
    write(
        {
            SOUP: "---\ntags: [Recipe/Quick, café]\nstatus: Done\ncreated: 2026-01-10\n---\n"
            "Red onion soup, batch AB-123.\n\nMore onion on top.",
            STEW: "---\nstatus: draft\ncooks: [Mira, Jon]\ncreated: 2026-02-10\n---\nOnion, red wine, carrots. #recipe",
            PLAN: "Plant an onion bed. 洋葱种植计划",
            DAY: "Bought an onion at the market.",
        }
    )
    for path in vault.rglob("*.md"):
        os.utime(path, (1e9, 1e9))


def found(wiki, query, **arguments):
    return {hit.path for hit in wiki.search(query, now=NOW, **arguments)}


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("onion", {SOUP, STEW, PLAN, DAY}),
        ("onion tag:recipe", {SOUP, STEW}),
        ("TAG:#Recipe/quick", {SOUP}),
        (unicodedata.normalize("NFD", "tag:café"), {SOUP}),
        ("tag:rec", set()),
        ("onion -tag:recipe", {PLAN, DAY}),
        ("onion path:food/", {SOUP, STEW}),
        ('path:"Old stew"', {STEW}),
        ("path:Food\\Soup", {SOUP}),
        ("path:%", set()),
        ("onion kind:chronicle", {DAY}),
        ("[status:done]", {SOUP}),
        ("[Status]", {SOUP, STEW}),
        ("onion [cooks:mira]", {STEW}),
        ("tag:recipe -[status: draft]", {SOUP}),
        ("onion -carrot -market", {SOUP, PLAN}),
        ("onion -洋葱", {SOUP, STEW, DAY}),
        ('"red onion"', {SOUP}),
        ("“RED  onion”", {SOUP}),
        ('tag:recipe -"red wine"', {SOUP}),
        (r"/ab-\d{3}/", {SOUP}),
        ("onion -/wine|market/", {SOUP, PLAN}),
        ('carrots "unclosed', {STEW}),
        ("submarine", set()),
        ("", set()),
    ],
)
def test_operators(wiki, query, wanted):
    assert found(wiki, query) == wanted


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ({"tag": "recipe"}, {SOUP, STEW}),
        ({"tag": ["recipe", "#Café"]}, {SOUP}),
        ({"path": "food", "since": "2026-02-10"}, {STEW}),
        ({"kind": "chronicle"}, {DAY}),
        ({"since": date(2026, 1, 10), "until": datetime(2026, 2, 10, 8)}, {SOUP, STEW}),
        ({"since": "last week"}, {DAY}),
        ({"since": "January", "until": "2026-01"}, {SOUP}),
    ],
)
def test_filters_work_with_words_and_alone(wiki, arguments, wanted):
    assert found(wiki, "onion", **arguments) == found(wiki, "", **arguments) == wanted


def test_there_is_one_hit_for_each_note_up_to_top_k(wiki, write):
    write({f"n{number}.md": f"Onion {number}.\n\nAnother onion {number}." for number in range(8)})
    assert [len(wiki.search("onion", top_k)) for top_k in (None, 2, 50)] == [5, 2, 12]


def test_a_title_that_looks_like_operators_is_a_title(wiki):
    assert wiki.search("Plan - draft [old]")[0].path == PLAN


def test_a_filter_holds_for_linked_notes_too(wiki, write):
    write({"Food/Pie.md": "A quince pie from [[Elsewhere]].", "Elsewhere.md": "A quince orchard."})
    assert found(wiki, "quince path:Food") == {"Food/Pie.md"}


@pytest.mark.parametrize(
    ("query", "arguments", "cause"),
    [
        ("/(/", {}, "not valid"),
        ("/((a{999}){999}){999}/", {}, "too large"),
        ("/" + "a" * 600 + "/", {}, "too large"),
        ("-a " * 40, {}, "at most 32 operators"),
        ("onion", {"since": "soonish"}, "since must be a date"),
        ("onion", {"until": "2026-02-30"}, "until must be a date"),
        ("onion", {"since": "2026-03-02", "until": "2026-03-01"}, "Swap them"),
        ("onion", {"top_k": 0}, "top_k must be"),
    ],
)
def test_bad_input_names_its_cause(wiki, query, arguments, cause):
    with pytest.raises(InputError, match=cause):
        wiki.search(query, **arguments)


def test_a_costly_regex_is_stopped(wiki, write, monkeypatch):
    monkeypatch.setattr("llmwiki.limits.REGEX_SECONDS", 0.1)
    write({"Long.md": "a" * 60 + "!"})
    with pytest.raises(InputError, match="Use a simpler one, or narrow a search with path:"):
        wiki.search("/(a|aa)+$/")
    assert found(wiki, "path:Other /(a|aa)+$/") == set()
    assert found(wiki, "/a+!/") == {"Long.md"}
