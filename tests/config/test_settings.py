"""Where settings come from, what a wrong one says, and changing them with `llmwiki config`."""

import json
import sys

import pytest

from llmwiki import SettingsError, Wiki
from llmwiki.config.keys import KEYS
from llmwiki.config.settings import Settings, user_file

BUDGET = "context.token_budget"


@pytest.fixture
def mine():
    user_file().parent.mkdir(parents=True, exist_ok=True)
    return user_file()


def read(vault, **arguments):
    return Settings({"vault.path": str(vault), **arguments})


def test_each_source_overrides_the_one_before(vault, write, mine, monkeypatch):
    assert read(vault)[BUDGET] == 2000
    mine.write_text("context:\n  token_budget: 1\n  format: xml")
    assert read(vault)[BUDGET] == 1
    write({"llmwiki.yaml": "context:\n  token_budget: 2"})
    assert read(vault)[BUDGET] == 2
    monkeypatch.setenv("LLMWIKI_CONTEXT_TOKEN_BUDGET", "3")
    assert read(vault)[BUDGET] == 3
    settings = read(vault, **{BUDGET: 4})
    assert (settings[BUDGET], settings["context.format"]) == (4, "xml")


def test_the_vault_comes_from_the_same_sources(vault, home, mine, monkeypatch):
    mine.write_text('vault:\n  path: ""')
    assert Settings({}).vault == (home / "llmwiki-vault").resolve()
    mine.write_text("vault:\n  path: ~/notes")
    assert Settings({}).vault == (home / "notes").resolve()
    monkeypatch.setenv("LLMWIKI_VAULT_PATH", str(vault))
    with Wiki() as wiki:
        assert wiki.path == vault.resolve()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffcontext:\r\n  token_budget: 500\r\n",
        "Context:\n    Token_Budget:   '500'  # why\n",
        "---\ncontext.token_budget: 500",
        "context: {token_budget: 500}\ncache:\n",
    ],
)
def test_a_file_is_read_as_people_save_it(vault, write, text):
    write({"llmwiki.yaml": text})
    assert read(vault)[BUDGET] == 500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("context:\n  token_budget: lots", "context.token_budget"),
        ("context:\n  priority: [a]", "context.priority"),
        ("retrieve:\n  strategies: [keyword, psychic]", "retrieve.strategies"),
        ("enabled: maybe", "true or false"),
        ("context: 5", "context"),
        ("a: b: c", "line 1"),
        ("- a", "key: value"),
        (b"enabled: caf\xe9", "UTF-8"),
        ("a: " + "[" * 5000, "nest"),
        ("context:\n\ttoken_budget: 5", "not tabs"),
    ],
    ids=range(10),
)
def test_a_wrong_setting_names_its_cause_and_file(vault, write, text, cause):
    write({"llmwiki.yaml": text})
    with pytest.raises(SettingsError, match=cause) as error:
        Wiki(vault)
    assert str(vault.resolve() / "llmwiki.yaml") in str(error.value)


def test_a_wrong_variable_or_argument_is_named(vault, monkeypatch):
    with pytest.raises(SettingsError, match=r"no setting context\.budget"):
        Wiki(vault, settings={"context.budget": 1})
    monkeypatch.setenv("LLMWIKI_CACHE_TTL", "soon")
    with pytest.raises(SettingsError, match=r"cache\.ttl in LLMWIKI_CACHE_TTL"):
        Wiki(vault)


@pytest.mark.parametrize("key", [name for name, key in KEYS.items() if key.private])
def test_a_vault_cannot_set_private_keys(vault, write, wiki, key):
    before = read(vault)
    write({"llmwiki.yaml": f"{key}: true"})
    assert (read(vault)[key], read(vault).sources[key]) == (before[key], before.sources[key])
    (line,) = wiki.health()["unused_settings"]
    assert line.startswith(key)
    assert "only your own settings" in line


def test_the_api_key_is_never_printed(cli):
    runs = [cli("config", "set", "llm.api_key", "plum-tree-42"), cli("config"), cli("config", "--json")]
    runs += [cli("config", "set", "llm.api_key", "plum-tree-43"), cli("config", "get", "llm.api_key")]
    assert not any("plum-tree" in run.stdout + run.stderr for run in runs)
    assert runs[-1].stdout == "(hidden)\n"


def test_keys_of_older_tools_keep_working(write, wiki):
    write({"llmwiki.yaml": "index:\n  engine: ripgrep\n  colour: blue"})
    assert wiki.stats()["engine"] == "tantivy"
    assert [line.split()[0] for line in wiki.health()["unused_settings"]] == ["index.colour"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks")
def test_a_symlinked_file_outside_the_vault_is_neither_read_nor_written(vault, tmp_path, cli):
    outside = tmp_path / "outside.yaml"
    outside.write_text("context.token_budget: 7")
    (vault / "llmwiki.yaml").symlink_to(outside)
    assert read(vault)[BUDGET] == 2000
    assert "symlink" in cli("config", "set", BUDGET, "9", "--in-vault", code=2).stderr
    assert outside.read_text() == "context.token_budget: 7"


def test_the_main_switch_takes_effect_at_once(wiki, write):
    write({"a.md": "The zeppelin is red."})
    assert wiki.recall("zeppelin").text
    write({"llmwiki.yaml": "enabled: off"})
    assert (wiki.recall("zeppelin").text, wiki.search("zeppelin")) == ("", [])


@pytest.mark.parametrize(
    "text",
    [
        "# Mine, café\ncontext:\n  # Small\n  token_budget: 100  # for now\nother: 'kept'\n",
        "# Mine\r\nContext:\r\n  Token_Budget: 100\r\n",
        "context.token_budget: 100 # flat\n",
    ],
)
def test_config_set_changes_only_the_value(cli, mine, text):
    mine.write_bytes(text.encode())
    cli("config", "set", BUDGET, "900")
    assert mine.read_bytes().decode() == text.replace("100", "900")


@pytest.mark.parametrize("text", ["\ufeff# Nothing yet", "context:\n  # Nothing yet\nenabled: true\n"])
def test_config_set_keeps_comments_that_stand_alone(cli, mine, vault, text):
    mine.write_bytes(text.encode())
    cli("config", "set", BUDGET, "900")
    assert "# Nothing yet" in mine.read_text("utf-8")
    assert read(vault)[BUDGET] == 900


def test_config_set_repairs_a_wrong_value_and_refuses_to_write_one(cli, mine):
    mine.write_text("context:\n  token_budget: lots\n")
    cli("config", "set", BUDGET, "5")
    assert "whole number" in cli("config", "set", BUDGET, "-1", code=2).stderr
    assert "context.budget" in cli("config", "set", "context.budget", "1", code=2).stderr
    assert cli("config", "get", BUDGET).stdout == "5\n"


def test_config_set_leaves_a_broken_file_alone(cli, mine):
    mine.write_text("a: b: c")
    assert str(mine) in cli("config", "set", BUDGET, "5", code=1).stderr
    assert mine.read_text() == "a: b: c"


def test_config_shows_where_a_value_comes_from(cli, vault):
    cli("config", "set", "retrieve.strategies", "graph,keyword", "--in-vault")
    source = str(vault.resolve() / "llmwiki.yaml")
    shown = json.loads(cli("config", "--json").stdout)
    assert shown["retrieve.strategies"] == {"value": ["keyword", "graph"], "source": source}
    assert f"keyword, graph  ({source})" in cli("config").stdout
    assert f"overridden by {source}" in cli("config", "set", "retrieve.strategies", "keyword").stderr
    assert "cannot set cache.dir" in cli("config", "set", "cache.dir", "x", "--in-vault", code=2).stderr


def test_a_default_vault_is_stored_as_an_absolute_path(cli, vault):
    cli("config", "set", "vault.path", vault.name, vault=None, cwd=vault.parent)
    assert Settings({}).vault == vault.resolve()
    assert "no folder" in cli("config", "set", "vault.path", vault / "typo", vault=None).stderr


def test_a_list_grows_and_shrinks_and_keeps_its_comments(cli, mine, vault):
    text = "privacy:\n  patterns:\n    - 'A-\\d{1,3}'  # tickets\n    - B\n# The budget\ncontext.token_budget: 9\n"
    mine.write_text(text)
    for _ in range(2):
        cli("config", "add", "privacy.patterns", "C{2,}")
    assert read(vault)["privacy.patterns"] == ("A-\\d{1,3}", "B", "C{2,}")
    cli("config", "remove", "privacy.patterns", "C{2,}")
    assert mine.read_text() == text
    cli("config", "remove", "privacy.patterns", "B")
    assert mine.read_text() == text.replace("    - B\n", "")
    assert "It was: A-\\d{1,3}" in cli("config", "set", "privacy.patterns", "D").stdout
    assert "It was: D" in cli("config", "unset", "privacy.patterns").stdout
    assert mine.read_text() == "# The budget\ncontext.token_budget: 9\n"


def test_folders_and_strategies_are_lists(cli, vault):
    cli("config", "add", "agent.include", "Work/, Code")
    cli("config", "remove", "agent.include", "work\\")
    assert read(vault)["agent.include"] == ("Code",)
    assert "every folder" in cli("config", "remove", "agent.include", "Code").stderr
    cli("config", "remove", "retrieve.strategies", "graph")
    assert read(vault)["retrieve.strategies"] == ("keyword", "temporal", "semantic")


def test_the_modes_of_projects_are_typed_as_they_are_shown(cli, mine, vault):
    cli("config", "set", "projects.modes", "Ferry=off, shop@12ab=shared")
    cli("config", "add", "projects.modes", "ferry=private")
    assert cli("config", "get", "projects.modes").stdout == "ferry=private, shop@12ab=shared\n"
    cli("config", "remove", "projects.modes", "ferry")
    assert mine.read_text() == "projects:\n  modes:\n    shop@12ab: shared\n"
    cli("config", "add", "projects.modes", "shop@12ab=off", "--in-vault")
    assert json.loads(cli("config", "--json").stdout)["projects.modes"]["value"] == {
        "shop@12ab": "shared but at most off"
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", BUDGET, "5"], "not a list"),
        (["add", "privacy.patterns", "("], "regular expressions"),
        (["add", "agent.exclude", " "], "empty"),
        (["add", "projects.modes", "ferry"], "PROJECT=MODE"),
        (["remove", "agent.exclude", "Dairy"], "It holds: Diary"),
        (["remove", "retrieve.strategies", "graph"], "cannot be empty"),
    ],
)
def test_a_wrong_change_of_a_list_changes_nothing(cli, mine, arguments, cause):
    mine.write_text(text := "agent.exclude: [Diary]\nretrieve.strategies: graph\n")
    assert cause in cli("config", *arguments, code=2).stderr
    assert mine.read_text() == text


def test_unset_removes_every_spelling_even_of_a_wrong_value(cli, write, vault):
    write({"llmwiki.yaml": "# Ours\r\nContext:\r\n  token_budget: 5\r\ncontext.token_budget: lots\r\n# End\r\n"})
    assert "It was: lots" in cli("config", "unset", BUDGET, "--in-vault").stdout
    assert (vault / "llmwiki.yaml").read_bytes() == b"# Ours\r\n# End\r\n"
    assert "is not set" in cli("config", "unset", BUDGET).stdout
    assert not user_file().exists()


NARROWED = [
    *((key, "false", "true", False) for key in ("enabled", "inject.auto", "agent.journals")),
    *((f"capture.{name}", "false", "true", False) for name in ("auto", "chronicle", "raw")),
    ("agent.journals", "true", "false", False),
    ("projects.default", "private", "shared", "private"),
    ("projects.default", "shared", "off", "off"),
    ("projects.modes", "{a: private}", "{a: shared}", (("a", "private"), ("a", "at most shared"))),
    ("agent.include", "[Work]", "[Work/Notes, Diary]", ("Work/Notes",)),
    ("agent.include", "[Work]", "[]", ("Work",)),
    ("agent.include", "[Work]", "[Diary]", ("/",)),
    ("agent.exclude", "[Diary]", "[Tax]", ("Diary", "Tax")),
    ("privacy.patterns", "[A]", "[]", ("A",)),
]


@pytest.mark.parametrize(("key", "own", "theirs", "result"), NARROWED)
def test_a_vault_can_only_narrow(vault, write, mine, key, own, theirs, result):
    mine.write_text(f"{key}: {own}")
    write({"llmwiki.yaml": f"{key}: {theirs}"})
    assert read(vault)[key] == result


def test_config_says_when_a_vault_cannot_open_something(cli):
    assert "stays false" in cli("config", "set", "agent.journals", "true", "--in-vault").stderr
