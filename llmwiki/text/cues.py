"""One vocabulary of general cues, in English and Chinese, for ranking, the briefing, curation and storylines.

Each is matched against text in lower case. They compile on first use, because a hook needs few of them.
"""

import re
from functools import cached_property


class Cue:
    """One or more alternatives on each line. A space matches a space."""

    def __init__(self, listing: str) -> None:
        self._listing = listing

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(line.strip() for line in self._listing.strip().splitlines()), re.MULTILINE)

    def __call__(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text)


RULE = Cue(r"""
    \b(?:always|never|from now on|going forward|in the future|every time|whenever|by default|as a rule)\b
    \b(?:don'?t|do not|avoid|prefer|stop \w+ing|make sure|must|should(?:n'?t| not| only| be)?|we want|i want|i'd like)\b
    以后|今后|始终|永远|总是|一律|必须|不要|别再|禁止|统一|记住
""")
DECISION = Cue(r"""
    \b(?:decided?|decision|agreed|settled on|chose|(?:go|going|went|stick) with|let'?s (?:use|keep|call|make))\b
    (?:^|, )(?:(?:ok|okay|yes|we|we'll|we will|just|please),? )*(?:use|store|keep)\b|\bit is[.!]|决定|采用|就用|选择|^用
""")
CONCLUSION = Cue(r"""
    \b(?:the (?:fix|solution) (?:is|was)|fixed|completed?|successfully)\b
    \b(?:summary|resolved|now (?:uses|works|passes|lives)|(?:is|are) now|recommend\w*|i(?:'ve| have) \w+ed|remaining)\b
    已修复|已完成|已成功|总结|解决|现在
""")
CAUSE = Cue(r"""
    \b(?:root cause|(?:issue|problem|bug|cause|reason) (?:is|was)|caused by|because|due to|turns out)\b|原因|问题是|导致
""")
# A whole line that only announces the next step, or offers one.
ASIDE = Cue(r"""
    \A\W*(?:(?:now|next|first|great|perfect|good|ok)\W+)*(?:let me|would you like|让我)[^\n.!。]{0,150}[.:!?：。]*\Z
    \A\W*(?:(?:now|next|first|great|perfect|good|ok)\W+)*(?:let's|i'll|i need to|现在|先)[^\n.!。]{0,120}[:：]\Z
""")
NARRATION = Cue(r"""
    (?:^|[.!:] )(?:now,? |next,? |first,? )?(?:let me|let's (?:check|see|look|run|try|start)|i(?:'ll| will| need to))\b
    \b(?:would you like|want me to|let me know|shall i)\b|让我|我来|先[查检看]|接下来|正在|：$
""")
REVERSAL = Cue(r"""
    \b(?:instead|no longer|rather than|after all|on second thought|change of plan|changed? (?:my|our) mind)\b
    \b(?:switch|migrat|replac|renam|revert)(?:e|ed|ing)?\b|^actually\b|\b(?:go back to|scrap|ditch|drop(?:ped)?)\b
    \b(?:mov|chang|updat|upgrad|bump|rais|lower)(?:e|ed|ing)? (?!on )(?:\S+ ){0,5}to\b
    \b(?:now (?:uses?|runs?|lives?)|we now|from now on)\b|改[为成用到]|换[成用到]|切换|替[代换]|不再|弃用|迁移
""")
# How a prompt opens when the answer before it was wrong.
REJECTION = Cue(r"""
    \A\W*(?:no+|nope|wrong|incorrect|not (?:quite|that|really))\s*[,.!:;—-]|\byou're wrong
    \b(?:that|this|it)(?:'?s| is| was) (?:wrong|incorrect|not (?:it|right|correct|true|the|what))
    \b(?:did(?:n'?t| not)|does(?:n'?t| not)) (?:work|fix|help)|\b(?:revert|undo|roll back) (?:that|this|it)\b
    \bstill (?:fail|broken|not|the same|getting|seeing|wrong|off)|\bsame (?:error|problem|issue)
    不对|错了|还是(?:不|没|报错)|没有?(?:解决|生效)|撤销|回滚
""")
