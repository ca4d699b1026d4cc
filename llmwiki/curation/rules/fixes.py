"""A fixed problem: a cause, stated as known, and then a remedy, stated as done."""

from collections.abc import Sequence

from llmwiki.curation.rules import cues, signs
from llmwiki.curation.rules.prose import Sentence, any_of
from llmwiki.curation.rules.statements import statement, trimmed
from llmwiki.text.sentences import size

# A cause that fits in fewer bytes is a slip that nobody will look up. A long one tells of a mechanism.
_SHORTEST_CAUSE, _LONG_CAUSE = 45, 70
_NUDGE = 12  # As short as "any luck?".
_ENOUGH = 3

_NAMED_CAUSE = any_of(r"""
    \broot cause\b|\b(?:cause|culprit|problem|bug|issue|reason)(?::| was\b| is that\b| turned out\b)|\bthe cause is\b
    \b(?:caused by|came (?:down to|from)|was due to|traced (?:it |this )?(?:back )?to|turn(?:s|ed) out)\b
    \b(?:fail|crash|break|broke|hang|hung|leak|happen|occurr|tim(?:ed|ing) out|flak|slow)\w*\b.{0,60}\bbecause\b
    原因(?:是|在于|：)|根因|问题(?:出在|在于|是)|是因为|是由于|导致|造成
""")
_LEADS_TO = any_of(r"""
    \b(?:so|because|which|while|whereas|but|when|until|before|instead of|without|never)\b|, (?:and|with|\w+ing)\b
    所以|因为|于是|结果|就|而|却|没有|同时
""")
_SOLVED = any_of(r"\b(?:found it|reproduced|regression test|no longer|works)\b|复现|[找查]到了|回归|不再|正常了")
# A red build is mended many times a day, unless it is red only sometimes.
_ROUTINE = any_of(r"^(?!.*(?:flak|random|sometimes|intermit|only)).*(?:\b(?:tests?|build|ci)\b|测试|编译)")
_PERSONAL = any_of(r"^(?:i|we|you|your)\b|^你")
_GUESS = any_of(r"""
    \b(?:probably|likely|might|may be|maybe|perhaps|possibly|i suspect|i think|my guess|could be|usually|typically)\b
    \b(?:i can|i could|i'd|i'll|i will|we could|you could|you can|want me to|should i|would be|not fixed|haven'?t)\b
    [?？]|可能|也许|大概|估计|建议|可以|通常|还没
""")
_SLIP = any_of(r"""
    \b(?:typo|misspel\w+|lint\w*|format(?:ting|ter| check)|semicolon|indentation|your (?:local|laptop|branch))\b
    \b(?:missing|unused|forgotten|the) import\b
    \bi (?:forgot|left|missed|had|hadn'?t)\b|\bmy (?:mistake|bad|last|earlier)\b
    \b(?:snapshots?|merge conflict|out of date|still (?:expect|assert|read|us|call)\w*)\b|拼错|拼写|笔误|我漏|我忘
""")
_PAST = any_of(r"""
    \b(?:(?:was|were|had|did)(?:n'?t)?|went|kept|ran|sent|held|took|got)\b|[\u3400-\u9fff]
    (?<!\bis )(?<!\bare )(?<!\ban )(?<!\ba )(?<!\bthe )\b\w{2,}[^e\W]ed\b
""")
_UNNAMED_PROBLEM = any_of(
    r"^(?:the )?(?:root )?(?:cause|culprit|problem|bug|issue|reason|it|that|this)\b|^(?:原因|根因|问题|是)"
)
_ANNOUNCEMENT = any_of(r"^(?:found it|fixed(?: it)?|got it|figured it out|找到了|查到了)[,:，： —-]+(?!by\b)")


def fix_in(report: Sequence[Sentence], complaint: Sequence[Sentence] = (), named_only: bool = False) -> str:
    """The statement of the fix that `report` describes, or nothing. `complaint` is the prompt that it answers."""
    report = report[:8]
    for position, cause in enumerate(report):
        if named_only and not _NAMED_CAUSE.search(cause.plain):
            continue
        if (told := _up_to_remedy(report[position:])) and _is_cause(told, report, complaint[:4]):
            if any(_GUESS.search(sentence.plain) or _SLIP.search(sentence.plain) for sentence in told):
                return ""
            told[0] = trimmed(cause).without(_ANNOUNCEMENT)
            return statement(*_symptom(told[0], [*report[:position], *complaint[:2]]), *told)
    return ""


def _is_cause(told: Sequence[Sentence], report: Sequence[Sentence], complaint: Sequence[Sentence]) -> bool:
    """Whether the sentences before the remedy explain a fault, rather than report work or describe code."""
    cause = told[0].plain
    if size(told[0].text) < _SHORTEST_CAUSE:
        return False
    if _NAMED_CAUSE.search(cause):
        return True
    if _PERSONAL.search(cause) or ((done := signs.DONE.search(cause)) and done.start() < len(cause) / 2):
        return False
    explanation = told[:-1] or told
    plain = " ".join(sentence.plain for sentence in explanation)
    opening = complaint[0].plain if complaint else ""
    complains = opening.startswith("why") or any(signs.COMPLAINS.search(said.plain) for said in complaint)
    asks = signs.ERRAND.search(opening) or (cues.QUESTION.search(opening) and size(opening) > _NUDGE)
    evidence = (
        bool(_LEADS_TO.search(plain))
        + (sum(size(sentence.text) for sentence in explanation) >= _LONG_CAUSE)
        + bool(_PAST.search(plain) or ", so " in plain)
        + any(_SOLVED.search(sentence.plain) for sentence in report)
        - 2 * bool(asks and not complains)
        - bool(_ROUTINE.search(opening))
    )
    return evidence >= _ENOUGH


def _up_to_remedy(report: Sequence[Sentence]) -> list[Sentence]:
    for position in (1, 2, 0):
        if position < len(report) and signs.DONE.search(report[position].plain):
            return list(report[: position + 1])
    return []


def _symptom(cause: Sentence, earlier: Sequence[Sentence]) -> list[Sentence]:
    """A cause that begins "the problem was" needs the sentence that said which problem."""
    if not _UNNAMED_PROBLEM.search(cause.plain):
        return []
    symptoms = (trimmed(said) for said in earlier if 20 < size(said.text) < 160 and signs.COMPLAINS.search(said.plain))
    return [said for said in symptoms if not _GUESS.search(said.plain)][:1]
