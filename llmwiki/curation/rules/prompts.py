"""The decisions, preferences and things to remember that the user states in a prompt."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from llmwiki.curation.facts import FactKind
from llmwiki.curation.rules import cues, signs
from llmwiki.curation.rules.choices import choice_in, is_named, names_in
from llmwiki.curation.rules.evidence import Reaction, implied_kind
from llmwiki.curation.rules.statements import stands_alone, statement, trimmed
from llmwiki.text.languages import topic_words
from llmwiki.text.prose import Sentence, any_of, lowered

# A longer prompt is a task's description or a paste, where only an outright cue counts.
_REMARK_SENTENCES = 5
_CONTINUES = any_of(r"^(?:(?:the reason|reason|that way|its?|they)\b|原因|它)")
_LOOKS_BACK = any_of(r"^(?:that|this|it|full|end|lock|always|every|like|no ex|就这)")
_SPECIFIC = any_of(r"[\d`/_\u3400-\u9fff]|\w\.\w|[a-z] [A-Z]\w|(?i:\b(?:i am|i'm|my|our|the \w+ (?:\w+ )?\w+s)\b)")
_UPKEEP = any_of(r"\b(\w+) \d+ .*\b\1 \d|^moved the \w+ (?:files?|config|client)\b|\bin that\b")
_OWN_DEEDS = any_of(r"(?:,? and|[,;]) i(?:'ve| have|'ll)? .*")
_POINTS_BACK = any_of(r"^(?:it|they|not)\b|\b(?:those|them|these)\b")


class _Claim(NamedTuple):
    kind: FactKind
    said: Sentence
    outright: bool


def stated(prompt: Sequence[Sentence], reply: Reaction, implied: bool) -> Iterator[tuple[FactKind, str]]:
    """Each claim, with the neighbours that complete it. Without `implied`, only those that a cue announces."""
    own = list(_before_any_report(prompt))
    claims = {n: claim for n, sentence in enumerate(own) if (claim := _announced(sentence))}
    if len(prompt) > 2 and not reply.takes_up:  # In the midst of a chat, "remember, ..." leads to a maxim.
        claims = {n: c for n, c in claims.items() if not n or c.kind != "fact" or _SPECIFIC.search(c.said.text)}
    if implied and not claims and len(prompt) <= _REMARK_SENTENCES:
        claims = dict(_implied(own, reply))
    used: set[int] = set()
    for position, claim in claims.items():
        if position not in used and (told := _passage(position, own, claims, used)):
            if not claim.outright:  # A short remark makes one point.
                told += [n for n in claims if n not in told]
            used.update(told)
            said = [claims[n].said if n in claims else own[n] for n in told]
            yield claim.kind, statement(*said, *(_subject(said, reply) if claim.kind == "decision" else ()))


def adopted(prompt: Sequence[Sentence], answer: Sequence[Sentence]) -> str:
    """What the answer reports adopting for good: after "ok, do it", or else one product in place of another."""
    if len(prompt) > 3 or not any(signs.ADOPTED.search(each.plain) for each in answer[:2]):
        return ""
    said = [trimmed(sentence) if len(sentence.text) > 6 else sentence for sentence in prompt]
    approves = any(cues.APPROVAL.search(each.plain) for each in (*said, *prompt))
    settles = any(cues.DECIDED.search(each.plain) or signs.CHOOSES.search(each.plain) for each in said)
    for position, sentence in enumerate(answer[:2]):
        if not (signs.ADOPTED.search(sentence.plain) and stands_alone(sentence) and _is_firm(sentence)):
            continue
        retired = [after for after in answer[position + 1 : position + 2] if signs.RETIRES.search(after.plain)]
        choice = choice_in(statement(sentence, *retired))
        evidence = (
            (2 if is_named(choice.new) else bool(names_in(sentence.text)))
            + settles
            + (2 if is_named(choice.old) else bool(retired or signs.RETIRES.search(sentence.plain)))
            + bool(choice.topic)
            + (2 if settles and signs.EVERYWHERE.search(sentence.plain) else 0)
            - (3 if signs.SMALL.search(sentence.plain) or _UPKEEP.search(sentence.plain) else 0)
        )
        swaps = is_named(choice.old.lower()) and is_named(choice.new)  # In lower case, only well-known names count.
        if evidence >= 3 and (approves or (swaps and not any(signs.ERRAND.search(each.plain) for each in said))):
            return _without_deeds([sentence, *retired]) if all(map(_is_firm, said)) else ""
    return ""


def _without_deeds(report: Sequence[Sentence]) -> str:
    """In a note, the assistant's "and I moved the data" would read as the user's. It stays if it names the choice."""
    whole, bare = statement(*report), statement(*(each.without(_OWN_DEEDS) for each in report))
    return bare if choice_in(bare) == choice_in(whole) else whole


def _subject(said: Sequence[Sentence], reply: Reaction) -> list[Sentence]:
    """Where "Redis it is" leaves out what Redis is for, the reply's "sessions now live in Redis" can say."""
    choice = choice_in(text := statement(*said))
    chosen = [lowered(choice.new)] if choice.new else [amount[0] for amount in signs.AMOUNT.finditer(text)]
    unsaid = not choice.topic and not signs.ARRANGES.search(said[0].plain)
    opening = (each.without(_OWN_DEEDS) for each in reply.opening)
    telling = (each for each in opening if stands_alone(each) and not signs.DONE.match(each.plain))
    return [each for each in telling if unsaid and any(part in lowered(each.text) for part in chosen)][:1]


def _implied(own: Sequence[Sentence], reply: Reaction) -> Iterator[tuple[int, _Claim]]:
    for position, sentence in enumerate(own):
        neighbours = [*own[position - 1 : position], *own[position + 1 : position + 2]]
        if _is_firm(sentence) and (kind := implied_kind(sentence, neighbours, reply)):
            yield position, _Claim(kind, sentence, outright=False)


def _passage(position: int, own: Sequence[Sentence], claims: dict[int, _Claim], used: set[int]) -> list[int]:
    """The positions of the sentences that state a claim, in the order in which a note should give them."""
    _, said, outright = claims[position]
    before, after = (
        [n] if 0 <= n < len(own) and n not in used and _is_firm(own[n]) else [] for n in (position - 1, position + 1)
    )
    if not stands_alone(said):
        if cues.APPROVAL.search(said.plain):  # The reply says what was approved.
            return []
        if len(said.text) > 25:  # It takes its subject from the sentence before.
            start = position - 1 - (position > 1 and own[position - 1].plain.startswith("not "))
            return [*range(start, position + 1)] if before and stands_alone(own[before[0]]) else []
        # A bare cue, as "Remember this." or "That's final.", speaks of the sentence beside it.
        beside = before if _LOOKS_BACK.search(said.plain) or position + 1 == len(own) else after
        return [n for n in beside if outright and stands_alone(own[n]) and n not in claims]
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
        if plain.endswith(("?", "？")) or plain.startswith(("did ", "do you ")) or cues.FOR_NOW.search(rest.plain):
            return None
        if not rest.text.strip(" .!") or (cue[0].endswith("that in mind") and plain[cue.end()] == " "):
            rest = sentence.part(0, cue.start())  # "That" is what came before.
        return _Claim(_kind(rest) or "fact", rest, outright=True)
    cue = cues.ASIDE.search(plain)
    said = trimmed(sentence.part(cue.end())) if cue else sentence
    kind = _kind(said) or ("fact" if cue and not cues.NEWS.search(said.plain) else None)
    return _Claim(kind, said, outright=True) if kind and _is_firm(said) else None


def _kind(sentence: Sentence) -> FactKind | None:
    plain = sentence.plain
    if cues.DECIDED.search(plain):
        return "decision"
    if cues.PREFERRED.search(plain):
        return "preference"
    if not cues.LASTING.search(plain) or ("," not in plain and signs.COMPLAINS.search(plain)):
        return None
    return "preference" if any(s.search(plain) for s in (signs.DIRECTS, signs.TASTE, signs.CONDUCT)) else "decision"


def _is_firm(sentence: Sentence) -> bool:
    """A reason may be as tentative as it likes: "use UTC because clocks might change" is firm."""
    reason = signs.REASON.search(sentence.plain)
    claim = sentence.plain[: reason.start()] if reason and reason[0][0] != "," and reason.start() else sentence.plain
    return not (cues.QUESTION.search(sentence.plain) or cues.UNSURE.search(claim) or cues.FOR_NOW.search(claim))
