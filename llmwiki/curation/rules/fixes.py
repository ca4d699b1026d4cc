"""A fixed problem: a cause, stated as known, and then a remedy, stated as done."""

from collections.abc import Sequence

from llmwiki.curation.rules.prose import Sentence, any_of
from llmwiki.curation.rules.statements import statement, trimmed
from llmwiki.text.sentences import size

# A cause that fits in fewer bytes is a slip that nobody will look up. One that is only implied must say more.
_NAMED_CAUSE_BYTES, _IMPLIED_CAUSE_BYTES = 45, 85

_NAMED_CAUSE = any_of(r"""
    \broot cause\b|\b(?:cause|culprit|problem|bug|issue|reason)(?::| was\b| is that\b| turned out\b)|\bthe cause is\b
    \b(?:caused by|came (?:down to|from)|was due to|traced (?:it |this )?(?:back )?to|turn(?:s|ed) out)\b
    \b(?:fail|crash|break|broke|hang|hung|leak|happen|occurr|tim(?:ed|ing) out|flak|slow)\w*\b.{0,60}\bbecause\b
    原因(?:是|在于|：)|根因|问题(?:出在|在于|是)|是因为|是由于|导致|造成
""")
_IMPLIED_CAUSE = any_of(r"""
    \b(?:so|because|which (?:made|meant|left|caused|let)|causing|leaving|meaning)\b|, and (?:the|each|every|when)\b
    \b(?:while|but|whenever|instead of|without)\b|所以|因为|于是|结果|就|而
""")
_TROUBLE = any_of(r"""
    \b(?:bug|wrong|fail|crash|broke|leak|stale|race|deadlock|hang|hung|flak|corrupt|duplicat|overwr|exhaust|block)
    \b(?:never|twice|lost|los[ei]|dropp|missed|missing|time[ds]? ?out|stuck|silently|collid|slow|blank|old|kept|skipp)
    \b(?:error|[45]\d\d|oom|randomly|sometimes|intermittent|off by|truncat|expired|ran out|killed|ignored|mismatch)
    \b(?:(?:did|was|were)n'?t|grow|piled? up|spik|freez|froze|out of (?:order|sync|memory)|regression test)
    \b(?:found it|reproduced|tracked it down)|错|失败|丢|没了|泄漏|超时|覆盖|重复|崩|卡|死锁|乱码|复现|找到了|查到了
""")
_REMEDY = any_of(r"""
    \bnow\b|\bfixed (?:it |this |that )?(?:by|with|in)\b|\bthe fix(?: is| was|:)|\bfix:|\b(?:fixed|solved|resolved) it\b
    (?:^|\bi |\bi've |\bi have |\bwe |[;,] |\band )(?:set|added|changed|moved|switched|replaced|made|wrapped|pinned)\b
    (?:^|\bi |\bi've |\bi have |\bwe |; )(?:removed|fixed|raised|lowered|increased|bumped|put|gave|rewrote|updated)\b
    (?:^|\bi |\bi've |; )(?:disabled|enabled|turned|upgraded|patched|capped|reordered|split|swapped|dropped)\b
    现在|改[成为用]|加了|加上|换成|修复|已经?[改修加把将]|去掉了
""")
_GUESS = any_of(r"""
    \b(?:probably|likely|might|may be|maybe|perhaps|possibly|i suspect|i think|my guess|could be|usually|typically)\b
    \b(?:i can|i could|i'd|i'll|i will|we could|you could|you can|want me to|should i|would be|not fixed|haven'?t)\b
    [?？]|可能|也许|大概|估计|建议|可以|通常|还没
""")
_SLIP = any_of(r"""
    \b(?:typo|misspel\w+|lint\w*|format(?:ting|ter| check)|semicolon|indentation|your (?:local|laptop|branch))\b
    \b(?:missing|unused|forgotten|the) import\b
    \bi (?:forgot|left|missed|had|hadn'?t)\b|\bmy (?:mistake|bad|last|earlier)\b
    \b(?:snapshots?|merge conflict|out of date|still (?:expected|asserted))\b|拼错|拼写|笔误|我漏|我忘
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
        if _is_cause(cause, [*complaint[:4], *report[: position + 1]]) and (told := _up_to_remedy(report[position:])):
            if any(_GUESS.search(sentence.plain) or _SLIP.search(sentence.plain) for sentence in told):
                return ""
            told[0] = trimmed(cause).without(_ANNOUNCEMENT)
            return statement(*_symptom(told[0], [*report[:position], *complaint]), *told)
    return ""


def _is_cause(sentence: Sentence, context: Sequence[Sentence]) -> bool:
    length = size(sentence.text)
    if length < _NAMED_CAUSE_BYTES:
        return False
    if _NAMED_CAUSE.search(sentence.plain):
        return True
    remedy = _REMEDY.search(sentence.plain)
    return bool(
        length >= _IMPLIED_CAUSE_BYTES
        and not (remedy and remedy.start() < len(sentence.plain) / 2)
        and _IMPLIED_CAUSE.search(sentence.plain)
        and _PAST.search(sentence.plain)
        and any(_TROUBLE.search(said.plain) for said in context)
    )


def _up_to_remedy(report: Sequence[Sentence]) -> list[Sentence]:
    for position in (1, 2, 0):
        if position < len(report) and _REMEDY.search(report[position].plain):
            return list(report[: position + 1])
    return []


def _symptom(cause: Sentence, earlier: Sequence[Sentence]) -> list[Sentence]:
    """A cause that begins "the problem was" needs the sentence that said which problem."""
    if not _UNNAMED_PROBLEM.search(cause.plain):
        return []
    symptoms = (trimmed(said) for said in earlier if 20 < size(said.text) < 160 and _TROUBLE.search(said.plain))
    return [said for said in symptoms if not _GUESS.search(said.plain)][:1]
