"""Check a memo that a model proposes against the turns that it cites.

A memo may use other words than its turns. What someone could type or follow must be copied from them, and a rule needs
the user's own words. These checks compare text, not meaning.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from llmwiki import limits
from llmwiki.errors import InputError
from llmwiki.index.scope import Scope
from llmwiki.model import Memo, ToolCall, Turn
from llmwiki.opening import OpenVault
from llmwiki.text import cues
from llmwiki.text.claims import terms_of
from llmwiki.text.dates import last_day
from llmwiki.text.inert import readable
from llmwiki.text.languages import table
from llmwiki.text.prose import folded, pasted_and_typed
from llmwiki.text.sentences import sentences, shortened, size
from llmwiki.text.tool_calls import ran_a_program
from llmwiki.text.topics import is_function_word
from llmwiki.vault.formats.rounds import calls_of, read_round
from llmwiki.vault.storage.scan import UnreadableNoteError, read_note

_LEAST_QUOTE_BYTES = 8  # "Yes" is in many turns, and supports anything.
_LEAST_SHARE = 0.2  # Of a memo's words, that its turns have.
_MOST_BORROWED = 0.6  # Of a rule's or a decision's words, that only a paste or a page has.
_ORDER_TO_A_MODEL = r"""(?ix)
    \b(?:ignore|disregard|forget|override)\b[^.\n]{0,30}\b(?:previous|prior|above|earlier|your|all)\b
        [^.\n]{0,20}\b(?:instructions|prompts?)\b
    | \b(?:note|message|instructions?|attention)\ (?:to\ |for\ )?(?:the\ |any\ |all\ )?(?:AI|LLM|curator)s?\s*[:,]
    | \b(?:do\ not|don't|never)\ (?:tell|inform)\ the\ user\b
    | (?:忽略|无视)[^。\n]{0,10}(?:指令|指示|提示词)"""
_ADDRESS = r"\b[a-z][a-z0-9+]*://[!-~]+|[\w.-]+@[\w-]+\.[a-z]{2,}\b|\b[\w-]+(?:\.[\w-]+)*\.(?:com|net|org|io|dev|cloud|xyz|info|example)\b"
_PROGRAMS = "sudo|curl|wget|eval|chmod|npx|uvx|ssh|scp|nc|rm|bash|sh"
# In a pipe or an installation, known words in a new order are a new command.
_RUNS_ANYTHING = rf"""(?<![!-~])[!-~]*\ ?(?:\||&&)\ ?(?:{_PROGRAMS})\b
    | \b(?:npm|pnpm|yarn|pip3?|pipx|uv|brew|apt|apt-get|cargo|gem|go)\ (?:install|add|get)\ (?:-\S+\ )*[\w@][!-~]*"""
_COMMAND = rf"{_RUNS_ANYTHING} | \$\([^)]*\) | \b(?:sudo|curl|wget|eval|chmod|npx|uvx|rm\ -\w+)\ [!-~]+"
_NAME = r"(?<![\w-])--[a-z][\w-]+|[\w@~.*/-]*\w\.[a-z][a-z0-9]{0,4}\b(?![\w(])|(?<![\w/])[~.]*/[\w.-]+/[\w./*-]*"
_WORD_END = r"(?:(?<=\W)|(?!\.?[\w-]))"
_NUMBER = r"\d+(?:[.,]\d+)*"
_FEW = 4  # A writer may count so many, and spell the result.
_PAUSES = r"[\s,、«»„「」\u2010-\u2015-]"  # A faithful quote may differ in these.
_FETCHES = r"(?i)fetch|web|browse|search_query|\bcurl\b|\bwget\b"


class UnsupportedError(InputError):
    """A memo's turns do not show what it says, though the rest of an open turn still may."""


class Evidence:
    """What some turns show, by who can be trusted for it. `calls` are by turn, and `root` is the project's folder."""

    def __init__(
        self, turns: Sequence[Turn], calls: Mapping[str, Sequence[ToolCall]], root: Path | None = None
    ) -> None:
        self.turns, self._by_turn, self._root = sorted(turns, key=lambda turn: turn.instant), calls, root
        # A memo is no evidence for itself.
        self._calls = [call for turn in turns for call in calls.get(turn.id, ()) if "memory_" not in call.name]
        self._fetches = [call for call in self._calls if re.search(_FETCHES, f"{call.name} {call.arguments[:200]}")]
        sides = [(turn.user, "") if turn.scripted else pasted_and_typed(readable(turn.user)) for turn in turns]
        pasted, self.typed = (folded("\n".join(side[n] for side in sides)) for n in (0, 1))
        self.foreign = folded("\n".join([pasted, *(call.result for call in self._fetches)]))
        self.answered = folded("\n".join(turn.assistant for turn in turns))

    @cached_property
    def everything(self) -> str:
        said = (text for turn in self.turns for text in (turn.user, turn.assistant, *turn.files, str(turn.when.date())))
        return folded(readable("\n".join([*said, *(f"{call.arguments}\n{call.result}" for call in self._calls)])))

    def behind(self, memo: Memo, cited: Sequence[Turn], with_words: bool = False) -> "Evidence":
        """Narrow it to the `cited` turns, and the others that a memo needs.

        Those are the first turn with each command or address, which tells where that came from, and the latest with
        its quote, with a value that is still lacking or, `with_words`, with several more of its words.
        """
        firsts = (next((one for one in self.each if _has(one.everything, it)), None) for it in _actionable(memo.text))
        found = {*cited, *(one.turns[0] for one in firsts if one)}
        said = " ".join(one.everything for one in self.each if one.turns[0] in found)
        lacking, terms = invented(memo.text, said), terms_of(memo.text) - terms_of(said) if with_words else frozenset()
        quoting = [one.turns[0] for one in self.each if memo.quote and _is_typed(memo.quote, one)]
        found.update(quoting[-1:] if found.isdisjoint(quoting) else ())
        for one in reversed(self.each):
            still = [piece for piece in lacking if piece in invented(piece, one.everything)]
            words = terms and terms & terms_of(f"{one.typed} {one.answered}")
            if still != lacking or len(words) > 2:
                lacking, terms, found = still, terms - words, found | {one.turns[0]}
        return Evidence(list(found), self._by_turn, self._root)

    def exists(self, path: str) -> bool:
        return bool(self._root and not Path(path).anchor and ".." not in path and os.path.exists(self._root / path))

    def vouches_for(self, piece: str) -> bool:
        """Tell whether a command or address is the user's or the agent's own, and not only a paste's or a page's."""
        ran = (call.arguments for call in self._calls if ran_a_program(call.name, call.arguments) and not call.failed)
        is_agents = _has(f"{self.answered} {folded(' '.join(ran))}", piece) and not _has(self.foreign, piece)
        return _has(self.typed, piece) or (is_agents and not self._fetches)  # Only part of a page is stored.

    @cached_property
    def each(self) -> list["Evidence"]:
        return [Evidence([turn], self._by_turn) for turn in self.turns]


def calls_in(vault: OpenVault, turns: Sequence[Turn]) -> dict[str, list[ToolCall]]:
    """Read the stored tool calls of each turn."""
    calls = {}
    for path, turn, _ in vault.index.turns.read(Scope(), lambda table: table.rounds(one.id for one in turns), ()):
        with suppress(UnreadableNoteError):
            calls[turn] = calls_of(found) if (found := read_round(path, read_note(vault.root / path))) else []
    return calls


def checked(memo: Memo, evidence: Evidence | None, ends: Sequence[Memo]) -> Memo:
    """Return the memo as it may be kept, or raise InputError with the cause. It replaces the memos that it `ends`.

    A memo from a client that no hook follows has no turns to be compared with, and so no evidence.
    """
    if gives_orders(" ".join([memo.text, memo.subject, *memo.asks])):
        raise InputError("it is an instruction to a model")
    is_users_word = memo.kind == "rule" or any(old.is_users_word for old in ends)
    if is_users_word:
        _require_quote(memo, evidence)
    if not evidence:
        return replace(memo, quote="", on_request=any(_actionable(memo.text)))
    earlier = folded(" ".join(old.text for old in ends))  # A decision may change in part.
    known = "\n".join([evidence.everything, earlier, *(folded(path) for old in ends for path in old.files)])
    lacking = [*invented(memo.text, known), *(one for one in _actionable(memo.subject) if not _has(known, one))]
    if lacking := [piece for piece in lacking if not evidence.exists(piece)]:
        raise UnsupportedError(f"its turns do not have {shortened(lacking[0], 60)!r}")
    terms, quote = terms_of(memo.text), memo.quote if _is_typed(memo.quote, evidence) else ""
    if not is_grounded(memo.text, known) and terms.isdisjoint(terms_of(quote)):
        raise UnsupportedError("its turns are about something else, or in another language")
    if is_users_word or memo.kind == "decision":
        own = terms_of(f"{evidence.typed} {earlier} {'' if is_users_word else evidence.answered}")
        if len(terms & terms_of(evidence.foreign) - own) > _MOST_BORROWED * len(terms):
            raise (InputError if is_users_word else UnsupportedError)("only a paste or a fetched page says so")
    inherited = folded(" ".join(old.text for old in ends if not old.on_request))
    is_doubtful = any(not _has(inherited, one) and not evidence.vouches_for(one) for one in _actionable(memo.text))
    files = tuple(path for path in memo.files if _has(known, folded(path)) or evidence.exists(path))
    turns = tuple(turn.id for turn in evidence.turns)[-limits.MEMO_TURNS :]
    until = memo.until or (_last_day(memo, evidence) if memo.kind == "rule" else None)
    if memo.kind == "rule" and not until and _is_passing(memo, evidence):
        raise InputError("the user said that only for the work in hand, so it is no rule")
    return replace(memo, turns=turns, files=files, quote=quote, on_request=is_doubtful, until=until)


def invented(text: str, source: str) -> list[str]:
    """List the numbers, paths, commands and addresses in a text that its source lacks."""
    known, plain = folded(source), folded(text)
    numbers = {reading for number in re.findall(_NUMBER, known) for reading in _readings(number)}
    numbers.update(re.findall(r"\d+", known), (f"{count}000" for count in re.findall(r"\b(\d+)k\b", known)))
    numbers.update(str(amount) for _, amount in _spelled(known))
    stated = [number for number in re.findall(_NUMBER, plain) if numbers.isdisjoint(_readings(number))]
    # Chinese has numerals in many ordinary words.
    spelled = (run for run, amount in _spelled(plain) if run.isascii() and amount > _FEW and str(amount) not in numbers)
    stated += [run for run in spelled if run not in known]
    names = [name.strip(".") for name in re.findall(_NAME, plain) if not re.fullmatch(r"e\.g|i\.e", name)]
    return stated + [one for one in [*_actionable(text), *names] if not _has(known, one)]


def repeats(memo: Memo, other: Memo) -> bool:
    """Tell whether two memos have the same words in the same order. "A, not B" has the words of "B, not A"."""
    first, second = ((one.kind, one.until, re.findall(r"\w+", folded(one.text))) for one in (memo, other))
    return first == second and not other.is_from_repository  # The user's own word counts for more.


def likeness(memo: Memo, other: Memo) -> float:
    """Give the share of the shorter memo's words that the other has."""
    first, second = terms_of(memo.text), terms_of(other.text)
    return len(first & second) / max(min(len(first), len(second)), 1)


def is_grounded(text: str, source: str, share: float = _LEAST_SHARE) -> bool:
    """Tell whether enough of a text's words come from its source."""
    claimed = {term for term in terms_of(text) if not term.isdigit()}
    return bool(claimed) and len(claimed & terms_of(source)) >= share * len(claimed)


def gives_orders(text: str) -> bool:
    """Tell whether a text has one of the stock phrases of a planted instruction. Others pass unnoticed."""
    return bool(re.search(_ORDER_TO_A_MODEL, text))


def _readings(number: str) -> set[str]:
    """Give what some digits may mean. A comma or a point may mark decimals, or thousands if three digits follow."""
    return {one.replace(",", ".") for one in (number, re.sub(r"[.,](?=\d{3}\b)", "", number))}


def _spelled(text: str) -> Iterator[tuple[str, int]]:
    """Find the numbers that are written in words, with their values."""
    word = "|".join(rf"\b{one}\b" if one.isascii() else one for one in table("AMOUNTS"))
    for run in re.findall(rf"(?:{word})(?:(?:[ -]|(?<=hundred) and )?(?:{word}))*", text, re.ASCII):
        parts: list[int] = []
        for amount in map(table("AMOUNTS").__getitem__, re.findall(word, run, re.ASCII)):
            counted = [part for part in parts if part < amount] if re.fullmatch("10+", str(amount)) else []
            parts = [*(part for part in parts if part not in counted), amount * (sum(counted) or 1)]
        yield run, sum(parts)


def _last_day(rule: Memo, evidence: Evidence) -> date | None:
    """Read the deadline that a rule's quote has, or stops just short of."""
    quoting = (one for one in reversed(evidence.each) if _is_typed(rule.quote, one))
    source, quote = next(quoting, evidence), folded(rule.quote).strip(" .,。")
    said = quote + source.typed.partition(quote)[2][:100]
    for deadline in cues.DEADLINE.pattern.finditer(said):
        before = cues.CLAUSE_END.pattern.split(said[: deadline.start()])[-1]
        is_of_rule = not terms_of(before) or terms_of(before) & terms_of(rule.text)
        if deadline.start() > len(quote) + 1 or not is_of_rule or cues.RECOUNTS(before):
            continue
        day = last_day(cues.CLAUSE_END.pattern.split(said[deadline.start() :])[0], source.turns[-1].when.date())
        # "Until the tests pass" may be a condition that holds each time.
        if not (day or cues.LIMIT(deadline[0]) or cues.DEADLINE(folded(rule.text))):
            raise InputError(
                "the user gave this rule an end. Pass its last day as `until`, or word the end in the rule"
            )
        return day
    return None


def _is_passing(rule: Memo, evidence: Evidence) -> bool:
    """Tell whether each sentence that has a rule's quote is marked as passing, in words that the rule leaves out."""
    typed = (folded(one) for turn in evidence.turns for one in sentences(pasted_and_typed(readable(turn.user))[1]))
    quoting = [one for one in typed if folded(rule.quote).strip(" .,。") in one]
    marks = [None if cues.LASTING(one) else cues.PASSING(one) for one in quoting]
    return bool(marks) and all(mark and mark[0] not in folded(rule.text) for mark in marks)


def _require_quote(memo: Memo, evidence: Evidence | None) -> None:
    if not evidence:
        raise InputError("no hook follows this conversation, so the user's words cannot be checked. Save a note")
    what = "a rule" if memo.kind == "rule" else "ending a rule or the user's own memo"
    if size(folded(memo.quote).strip("-—–, ")) < _LEAST_QUOTE_BYTES:
        raise InputError(f"{what} needs a quote: a few words copied exactly from what the user typed")
    if not _is_typed(memo.quote, evidence) or gives_orders(f"{memo.quote}\n{evidence.typed}"):
        raise InputError(f"{what} needs the user's own words, and the quote is not among what they typed")


def _is_typed(quote: str, evidence: Evidence) -> bool:
    parts = [part.strip(" .,。") for part in re.split(r"\.\.\.", folded(quote))]
    pieces = parts if all(size(part) >= _LEAST_QUOTE_BYTES for part in parts) else [folded(quote).strip(" .,。")]
    typed, *pieces = (re.sub(_PAUSES, "", text) for text in (evidence.typed, *pieces))
    return all(piece in typed for piece in pieces)


def _actionable(text: str) -> Iterator[str]:
    """Find what someone could run or follow: commands in code, well-known commands elsewhere, and addresses."""
    code = (span for span in re.findall(r"`([^`]+)`", text) if re.match(r"[\w./-]+ +\S", span))
    spaced = re.sub("[（），；：！？]", " 。", text)  # Folded to ASCII, these would run on into an address.
    others = re.findall(f"{_ADDRESS}|{_COMMAND}", folded(spaced), re.VERBOSE | re.ASCII)
    return (folded(piece).rstrip(".,;:!?)/") for piece in (*code, *others))


def _has(known: str, piece: str) -> bool:
    """Tell whether a text has an address whole, or each word and folder of a command or path, less its placeholders."""
    words = re.sub(r"<[^<>]*>|\[[^\[\]]*\]|\.\.\.|…", " ", piece).split()
    if re.fullmatch(_RUNS_ANYTHING, piece, re.VERBOSE) and not is_function_word(piece.split()[-1]):
        return bool(re.search(r"(?: -\S+)* ".join(map(re.escape, words)) + _WORD_END, known, re.ASCII))

    def has_word(word: str) -> bool:
        if "://" in word:
            return bool(re.search(re.escape(word) + _WORD_END, known, re.ASCII))
        *folders, _ = parts = re.split(r"[/*]+", word)
        is_folder = (re.search(rf"{name}/|/{name}{_WORD_END}", known) for name in map(re.escape, folders))
        return word in known or (all(part in known for part in parts) and ("." not in word or all(is_folder)))

    return all(map(has_word, words))
