"""The decisions, preferences and things to remember that the user states in a prompt."""

import re
from collections.abc import Iterator, Sequence

from llmwiki.curation.facts import FactKind
from llmwiki.curation.rules import cues
from llmwiki.curation.rules.choices import choice_in, is_named
from llmwiki.curation.rules.prose import Sentence, any_of, lowered
from llmwiki.curation.rules.statements import stands_alone, statement, trimmed
from llmwiki.text.languages import topic_words

_CONTINUES = any_of(r"""
    ^(?:because|since|reason|the reason|otherwise|that way|it|its|it's|they|they're|too|no exceptions)\b
    ^(?:因为|不然|否则|原因|它)
""")
_DELIBERATION = any_of(r"^.*(?:, but |，但是?)")
_ORDER = any_of(r"""
    \b(?:you|your|always|never|don'?t|please|prefer|rather|like|hate|stop|keep|write|run|put|ask|answer|reply)\b
    别|不要|一律|喜欢|都[要用]|回答|回复|记得
""")
_COMMITTED = any_of(r"\b(?:let'?s|we|we'?ll|we'?re|going with|sticking|ripping|it is|sold|actually)\b|我们|就")
_RETIRED = any_of(r"\b(?:is|are) (?:gone|removed)\b|\b(?:instead of|replac\w+|switched|migrated)\b|改用|换成|迁|切换")


def stated(prompt: Sequence[Sentence], answer: str) -> Iterator[tuple[FactKind, str]]:
    own = list(_before_any_report(prompt))
    conclusions = {trimmed(sentence).text for sentence in prompt if sentence.plain.startswith(("so ", "所以"))}
    position = 0
    while position < len(own):
        sentence, before, after = own[position], own[position - 1 : position], own[position + 1 : position + 2]
        position += 1
        explained = bool(after and _CONTINUES.search(after[0].plain))
        if not (found := _announced(sentence, answer, explained)):
            continue
        kind, said = found
        told = [said]
        if not stands_alone(said):
            # A bare cue, as "Remember this." or "That's final.", speaks of the sentence beside it.
            looks_back = re.match(r"(?:that|this|it|full|end|lock|always|every|no ex|就这)", said.plain) or not after
            told = [] if len(said.text) > 25 else before if looks_back else after
            if not (told and _is_firm(told[0]) and stands_alone(told[0])) or _announced(told[0], answer):
                continue
            position += not looks_back
        elif after and _is_firm(after[0]) and _goes_on(said, after[0], answer):
            told += after
            position += 1
        elif before and sentence.text in conclusions and not _announced(before[0], answer):
            reason = before[0].without(_DELIBERATION)
            told += [reason] if _is_firm(reason) and stands_alone(reason) else []
        yield kind, statement(*told)


def approved(prompt: Sequence[Sentence], answer: Sequence[Sentence]) -> str:
    """What "ok, do it" decided, if the answer reports adopting something for good."""
    said = [trimmed(sentence) if len(sentence.text) > 6 else sentence for sentence in prompt]
    if len(said) > 3 or not any(cues.APPROVAL.search(each.plain) for each in said) or not all(map(_is_firm, said)):
        return ""
    for position, sentence in enumerate(answer[:2]):
        if not (cues.ADOPTED.search(sentence.plain) and _is_firm(sentence) and stands_alone(sentence)):
            continue
        told = [sentence, *(after for after in answer[position + 1 : position + 2] if _RETIRED.search(after.plain))]
        choice = choice_in(statement(*told))
        settles = any(cues.DECIDED.search(each.plain) or cues.CHOSEN.search(each.plain) for each in said)
        retires = any(_RETIRED.search(each.plain) for each in told)
        named = is_named(choice.new) and not cues.SMALL.search(sentence.plain) and "§" not in sentence.plain[:40]
        if (named and (settles or retires or choice.topic)) or (settles and cues.EVERYWHERE.search(sentence.plain)):
            return statement(*told)
    return ""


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


def _announced(sentence: Sentence, answer: str, explained: bool = False) -> tuple[FactKind, Sentence] | None:
    """The kind of fact that the sentence announces, and the part of it that states the fact."""
    plain = sentence.plain
    if cue := cues.REMEMBER.search(plain):
        rest = trimmed(sentence.part(cue.end()))
        if plain.endswith(("?", "？")) or cues.FOR_NOW.search(rest.plain):
            return None
        return _kind(rest, answer) or "fact", rest
    if (cue := cues.ASIDE.search(plain)) and (rest := trimmed(sentence.part(cue.end()))).plain and _is_firm(rest):
        kind = _kind(rest, answer)
        if kind or (len(rest.text.encode(errors="replace")) > 30 and not cues.NEWS.search(rest.plain)):
            return kind or "fact", rest
    kind = _kind(sentence, answer, explained)
    return (kind, sentence) if kind and _is_firm(sentence) else None


def _kind(sentence: Sentence, answer: str, explained: bool = False) -> FactKind | None:
    plain = sentence.plain
    if cues.DECIDED.search(plain):
        return "decision"
    if cues.PREFERRED.search(plain):
        return "preference"
    if cues.LASTING.search(plain):
        return "preference" if _ORDER.search(plain) else "decision"
    if cues.CHOSEN.search(plain) and not cues.SMALL.search(plain) and _is_weighty(sentence, answer, explained):
        return "decision"
    if cues.LIKED.search(plain):
        wide = cues.EVERYWHERE.search(plain) and not (cues.SMALL.search(plain) and "should" in plain)
        return "preference" if wide or cues.PROMISE.search(lowered(answer)) else None
    return None


def _is_weighty(sentence: Sentence, answer: str, explained: bool) -> bool:
    """One sign of weight is not enough: "use a set for this" and "switch to Firefox" are errands."""
    choice = choice_in(statement(sentence))
    named = is_named(choice.new, answer) or is_named(choice.old, answer)
    committed = bool(_COMMITTED.search(sentence.plain))
    reasoned, wide = explained or cues.REASON.search(sentence.plain), cues.EVERYWHERE.search(sentence.plain)
    if named:
        return bool(committed or reasoned or wide or choice.topic or (choice.old and choice.new))
    argued = (reasoned and (choice.topic or "with" in sentence.plain)) or cues.CONTRAST.search(sentence.plain)
    return bool((wide and (committed or reasoned)) or (committed and choice.new and argued))


def _is_firm(sentence: Sentence) -> bool:
    """A reason may be as tentative as it likes: "use UTC because clocks might change" is firm."""
    reason = cues.REASON.search(sentence.plain)
    claim = sentence.plain[: reason.start()] if reason and reason[0][0] != "," and reason.start() else sentence.plain
    return not (cues.QUESTION.search(sentence.plain) or cues.UNSURE.search(claim) or cues.FOR_NOW.search(claim))


def _goes_on(first: Sentence, second: Sentence, answer: str) -> bool:
    """Whether the second sentence gives the first one's reason, or says the same thing another way."""
    if _CONTINUES.search(second.plain):
        return True
    if not _announced(second, answer):
        return False
    is_habit = first.plain.startswith(("stop ", "quit ", "no more "))
    return is_habit or not set(topic_words(first.plain)).isdisjoint(topic_words(second.plain))
