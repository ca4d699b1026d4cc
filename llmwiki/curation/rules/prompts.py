"""The decisions, preferences and things to remember that the user states in a prompt."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from llmwiki.curation.facts import FactKind
from llmwiki.curation.rules import cues, signs
from llmwiki.curation.rules.choices import choice_in, is_named, names_in
from llmwiki.curation.rules.evidence import Reply, implied_kind, is_lasting_news
from llmwiki.curation.rules.prose import Sentence, any_of
from llmwiki.curation.rules.statements import stands_alone, statement, trimmed
from llmwiki.text.languages import topic_words

# A longer prompt is a task's description or a paste, where only an outright cue counts.
_REMARK_SENTENCES = 5
_CONTINUES = any_of(r"^(?:(?:the reason|reason|that way|its?|they)\b|原因|它)")
_LOOKS_BACK = any_of(r"^(?:that|this|it|full|end|lock|always|every|no ex|就这)")
_POINTS_BACK = any_of(r"^(?:it|they)\b|\b(?:those|them|these)\b")
_RETIRED = any_of(r"\b(?:is|are) (?:gone|removed)\b|\b(?:instead of|replac\w+|switched|migrated)\b|改用|换成|迁|切换")


class _Claim(NamedTuple):
    kind: FactKind
    said: Sentence
    outright: bool


def stated(prompt: Sequence[Sentence], reply: Reply, implied: bool) -> Iterator[tuple[FactKind, str]]:
    """Each claim, with the neighbours that complete it. Without `implied`, only those that a cue announces."""
    own = list(_before_any_report(prompt))
    claims = {n: claim for n, sentence in enumerate(own) if (claim := _announced(sentence))}
    if implied and not claims and len(prompt) <= _REMARK_SENTENCES:
        claims = dict(_implied(own, reply))
    used: set[int] = set()
    for position, claim in claims.items():
        if position not in used and (told := _passage(position, own, claims, used)):
            if not claim.outright:  # A short remark makes one point.
                told += [n for n in claims if n not in told]
            used.update(told)
            yield claim.kind, statement(*(claims[n].said if n in claims else own[n] for n in told))


def approved(prompt: Sequence[Sentence], answer: Sequence[Sentence]) -> str:
    """What "ok, do it" decided, if the answer reports adopting something for good."""
    said = [trimmed(sentence) if len(sentence.text) > 6 else sentence for sentence in prompt]
    if len(said) > 3 or not all(map(_is_firm, said)) or not any(cues.APPROVAL.search(each.plain) for each in said):
        return ""
    settles = any(cues.DECIDED.search(each.plain) or signs.CHOOSES.search(each.plain) for each in said)
    for position, sentence in enumerate(answer[:2]):
        if not (signs.ADOPTED.search(sentence.plain) and _is_firm(sentence) and stands_alone(sentence)):
            continue
        told = [sentence, *(after for after in answer[position + 1 : position + 2] if _RETIRED.search(after.plain))]
        choice = choice_in(statement(*told))
        evidence = (
            (2 if is_named(choice.new) else bool(names_in(sentence.text)))
            + settles
            + any(_RETIRED.search(each.plain) for each in told)
            + bool(choice.topic)
            + 2 * bool(settles and signs.EVERYWHERE.search(sentence.plain))
            - 2 * bool(signs.SMALL.search(sentence.plain))
        )
        if evidence >= 3:
            return statement(*told)
    return ""


def _implied(own: Sequence[Sentence], reply: Reply) -> Iterator[tuple[int, _Claim]]:
    for position, sentence in enumerate(own):
        neighbours = [*own[position - 1 : position], *own[position + 1 : position + 2]]
        if _is_firm(sentence) and (kind := implied_kind(sentence, neighbours, reply)):
            yield position, _Claim(kind, sentence, outright=False)


def _passage(position: int, own: Sequence[Sentence], claims: dict[int, _Claim], used: set[int]) -> list[int]:
    """The positions of the sentences that state a claim, in the order in which a note should give them."""
    said = claims[position].said
    before, after = (
        [n] if 0 <= n < len(own) and n not in used and _is_firm(own[n]) else [] for n in (position - 1, position + 1)
    )
    if not stands_alone(said):
        if cues.APPROVAL.search(said.plain):  # The reply says what was approved.
            return []
        if len(said.text) > 25:  # It takes its subject from the sentence before.
            return [*before, position] if before and stands_alone(own[before[0]]) else []
        # A bare cue, as "Remember this." or "That's final.", speaks of the sentence beside it.
        if not claims[position].outright:
            return []
        beside = before if _LOOKS_BACK.search(said.plain) or position + 1 == len(own) else after
        return [n for n in beside if stands_alone(own[n]) and not (n in claims and claims[n].outright)]
    after = [n for n in after if _supports(said, own[n], n in claims)]
    if _POINTS_BACK.search(said.plain):
        return [*before, position, *after]
    return [position, *after, *(n for n in before if stands_alone(own[n]) and _supports(said, own[n]))]


def _supports(claim: Sentence, other: Sentence, is_claim: bool = False) -> bool:
    """Whether a neighbour gives the claim's reason or what it rules out, or says the same thing another way."""
    if _CONTINUES.search(other.plain) or not set(topic_words(claim.plain)).isdisjoint(topic_words(other.plain)):
        return True
    telling = (signs.REASON, signs.MERIT, signs.REJECTS, signs.ARRANGES, signs.DIRECTS)
    return not is_claim and bool(any(sign.search(other.plain) for sign in telling) or names_in(other.text))


def _before_any_report(prompt: Sequence[Sentence]) -> Iterator[Sentence]:
    """Nobody can tell where "the docs say..." ends, unless quotation marks show it or the speaker decides next."""
    for sentence in map(trimmed, prompt):
        report = cues.REPORTED.search(sentence.plain)
        lead = sentence.plain[: report.start()] if report else ""
        if not report or any(cue.search(lead) for cue in (cues.REMEMBER, cues.DECIDED, cues.PREFERRED, cues.LASTING)):
            yield sentence
        elif conclusion := re.search(r", so (?=we|let'?s|from now)", sentence.plain[report.end() :]):
            yield sentence.part(report.end() + conclusion.end())
        elif "§" not in sentence.plain and not sentence.plain.endswith(":"):  # What a colon leads to is already gone.
            return


def _announced(sentence: Sentence) -> _Claim | None:
    """The kind of fact that a cue in the sentence announces, and the part of it that states the fact."""
    plain = sentence.plain
    if cue := cues.REMEMBER.search(plain):
        rest = trimmed(sentence.part(cue.end()))
        if plain.endswith(("?", "？")) or cues.FOR_NOW.search(rest.plain):
            return None
        if cue[0].endswith(("that in mind", "this in mind")) and not plain.startswith((":", ","), cue.end()):
            rest = sentence.part(0, cue.start())  # "That" is what came before.
        return _Claim(_kind(rest) or "fact", rest, outright=True)
    cue = cues.ASIDE.search(plain)
    said = trimmed(sentence.part(cue.end())) if cue else sentence
    kind = _kind(said) or ("fact" if cue and is_lasting_news(said) else None)
    return _Claim(kind, said, outright=True) if kind and _is_firm(said) else None


def _kind(sentence: Sentence) -> FactKind | None:
    plain = sentence.plain
    if cues.DECIDED.search(plain):
        return "decision"
    if cues.PREFERRED.search(plain):
        return "preference"
    if cues.LASTING.search(plain):
        orders = any(sign.search(plain) for sign in (signs.DIRECTS, signs.TASTE, signs.CONDUCT))
        return "preference" if orders else "decision"
    return None


def _is_firm(sentence: Sentence) -> bool:
    """A reason may be as tentative as it likes: "use UTC because clocks might change" is firm."""
    reason = signs.REASON.search(sentence.plain)
    claim = sentence.plain[: reason.start()] if reason and reason[0][0] != "," and reason.start() else sentence.plain
    return not (cues.QUESTION.search(sentence.plain) or cues.UNSURE.search(claim) or cues.FOR_NOW.search(claim))
