"""A fixed problem: a cause, stated as known, and then a remedy, stated as done."""

from collections.abc import Sequence

from llmwiki.curation.rules import cues, signs
from llmwiki.curation.rules.statements import stands_alone, statement, trimmed
from llmwiki.text.prose import Sentence, any_of
from llmwiki.text.sentences import size

# A cause that fits in fewer bytes is a slip that nobody will look up. A long one tells of a mechanism.
_SHORTEST_CAUSE, _LONG_CAUSE = 45, 70
_NUDGE = 12  # As short as "any luck?".
_ENOUGH = 3

_NAMED_CAUSE = any_of(r"""
    \broot cause\b|\b(?:cause|culprit|problem|bug|issue|reason)(?::| was\b| is that\b| turned out\b)|\bthe cause is\b
    \b(?:caused by|came (?:down to|from)|was due to|traced (?:it |this )?(?:back )?to|turn(?:s|ed) out(?! to))\b
    ^(?:found it|figured it out)\b|原因(?:是|在于|：)|根因|问题(?:出在|在于|是)|是因为|是由于|导致|造成
""")
_LEADS_TO = any_of(r"""
    \b(?:so|because|which|while|whereas|but|when|until|before|instead of|without|never)\b|, (?:and|with|\w+ing)\b
    所以|因为|于是|结果|就|而|却|没有|同时
""")
_PAST = any_of(r"""
    \b(?:(?:was|were|had|did)(?:n'?t)?|went|kept|ran|sent|held|took|got|became)\b|, so |[\u3400-\u9fff]
    (?<!\bis )(?<!\bare )(?<!\ban )(?<!\ba )(?<!\bthe )\b\w{2,}[^e\W]ed\b
""")
_SOLVED = any_of(r"\b(?:reproduced|regression test|no longer|works)\b|复现|[找查]到了|回归|不再|正常了")
# A red build is mended many times a day, unless it is red only sometimes.
_ROUTINE = any_of(r"^(?!.*(?:flak|random|sometimes|intermit|only)).*(?:\b(?:tests?|build|ci)\b|测试|编译)")
# A guess or an offer, a slip, a report of work, and talk of people rather than of a system.
_NO_DIAGNOSIS = any_of(r"""
    \b(?:probably|likely|might|may be|maybe|perhaps|possibly|i suspect|i think|my guess|could be|usually|typically)\b
    \b(?:i can|i could|i'd|i'll|i will|we could|you could|you can|want me to|should i|would be|not fixed|haven'?t)\b
    [?？]|可能|也许|大概|估计|建议|可以|通常|还没|需要你|意思是|拼错|拼写|笔误|我漏|我忘
    \b(?:typo|misspel\w+|lint\w*|format(?:ting|ter| check)|semicolon|indentation|your (?:local|laptop|branch))\b
    \b(?:missing|unused|forgotten|the) import\b|\bi (?:forgot|left|missed|had|hadn'?t)\b
    \b(?:snapshots?|merge conflict|out of date|still (?:expect|assert|read|us|call)\w*)\b
    ^(?:you|your)\b|^你|\b(?:my|me|i'm|s?he|her|his|him|i (?:do|was)(?:n'?t)?(?! \w+ing))\b|!\W*$
""")
_REPORTS_WORK = any_of(
    r"(?:^|: )(?:i|we(?! were \w+ing))\b|, (?:so i|but i|but we)\b|^it's\b|^.{0,40}\bnow\b|^.{0,12}现在"
)
# Looking into a fault, or getting past it once, changes nothing.
_NO_REMEDY = any_of(r"""
    ^(?:i(?:'ve| have)? )?(?:also )?(?:check|open|look|reproduc|confirm|trac|revert|tri|search|compar|inspect)ed\b
    ^(?:i(?:'ve| have)? )?(?:committ|push|kill|(?:re)?start|regenerat|(?:re)?install|activat|clear|test)ed\b
    \badded (?:\w+ ){0,2}(?:log|logging|prints?)\b|\bto confirm\b|\bby hand\b
    ^[^，]*(?:[看查]过|复现|重启了|已重启|加了日志)[^，]*$
""")
_ANNOUNCEMENT = any_of(r"^(?:found it|fixed(?: it)?|got it|figured it out|找到了|查到了)[,:，： —-]+(?!by\b)")


def fix_in(report: Sequence[Sentence], complaint: Sequence[Sentence] = (), named_only: bool = False) -> str:
    """The statement of the fix that `report` describes, or nothing. `complaint` is the prompt that it answers."""
    for position, cause in enumerate(report := report[:8]):
        if size(cause.text) < _SHORTEST_CAUSE or (named_only and not _NAMED_CAUSE.search(cause.plain)):
            continue
        if (told := _up_to_remedy(report[position:])) and _is_cause(told, report, complaint[:4]):
            if any(_NO_DIAGNOSIS.search(sentence.plain) for sentence in told):
                return ""
            told[0] = trimmed(cause).without(_ANNOUNCEMENT)
            return statement(*_symptom(told[0], [*report[:position], *complaint[:2]]), *told)
    return ""


def _is_cause(told: Sequence[Sentence], report: Sequence[Sentence], complaint: Sequence[Sentence]) -> bool:
    """Whether the sentences before the remedy explain a fault, rather than report work or describe code."""
    if _NAMED_CAUSE.search(cause := told[0].plain):
        return True
    if _REPORTS_WORK.search(cause) or signs.DONE.match(cause):
        return False
    explanation = " ".join(sentence.plain for sentence in told[:-1] or told)
    opening = complaint[0].plain if complaint else ""
    complains = opening.startswith("why") or any(signs.COMPLAINS.search(said.plain) for said in complaint)
    asks = signs.ERRAND.search(opening) or (cues.QUESTION.search(opening) and size(opening) > _NUDGE)
    evidence = (
        bool(_LEADS_TO.search(explanation))
        + (size(explanation) >= _LONG_CAUSE)
        + bool(_PAST.search(explanation))
        + any(_SOLVED.search(sentence.plain) for sentence in report)
        + bool(complains and (" because " in cause or size(cause) >= _LONG_CAUSE))
        - (0 if complains else 2 if asks else len(complaint) > 2)
        - (2 if _ROUTINE.search(opening) else 0)
    )
    return evidence >= _ENOUGH


def _up_to_remedy(report: Sequence[Sentence]) -> list[Sentence]:
    for last in (1, 2, 0):
        if last < len(report) and signs.DONE.search(remedy := report[last].plain) and not _NO_REMEDY.search(remedy):
            return list(report[: last + 1])
    return []


def _symptom(cause: Sentence, earlier: Sequence[Sentence]) -> list[Sentence]:
    """People look a fix up by what went wrong, which the cause often leaves unsaid."""
    symptoms = (trimmed(said) for said in earlier if 20 < size(said.text) < 160 and signs.COMPLAINS.search(said.plain))
    told = [said for said in symptoms if stands_alone(said) and not cues.QUESTION.search(said.plain)]
    return [] if stands_alone(cause) and signs.COMPLAINS.search(cause.plain) else told[:1]
