"""Turn a sentence as it was typed into a line that can stand in a note."""

import re

from llmwiki.text.languages import topic_words
from llmwiki.text.prose import Sentence, any_of
from llmwiki.text.sentences import shortened
from llmwiki.text.terms import is_unspaced

_LONGEST = 480

_OPENING = any_of(r"""
    ^[\s,;:.!，；：、—–-]+
    ^(?:ok(?:ay)?|k|so(?! far)|alright|all right|yeah|yep|yup|oh|ah|ugh|hm+|um+|and|but|also|btw|anyways?|please|pls)\b
    ^(?:by the way|honestly|hey|lol|nah|nope|tbh|actually)\b|^(?:one (?:more|last|other)|another) thing\b
    ^(?:right|well|yes|no|cool|great|fine|good|nice|thanks|look|listen|wait|then|sure|general thing)(?=[,:])
    ^(?:好的?|行|嗯|对了?|哦|那么?|另外|还有|算了)(?=[，,：])|^那(?=就|我们)
""")
_LABEL = any_of(r"""
    ^(?:sold|agreed|deal) ?[:,-]
    ^(?:(?:final )?(?:decision|call)(?: made)?|decided|verdict|settled|it'?s (?:decided|settled)) ?[:,-]
    ^(?:change of plans?|scratch that|new (?:rule|plan)|final answer) ?[:,-]|^(?:决定了?|定了|结论|想好了)[：，]
    ^.{0,80}\b(?:the|our|my) (?:final )?(?:decision|outcome|verdict|conclusion|consensus) (?:is|was)(?: that\b|:)
""")
_CLOSING = any_of(r"""
    [\s,;:.!，；：。！—–-]+$|\b(?:please|pls|thanks|thx|lol|btw|then)$|[吧啊哈呀]$|，(?:就这[么样]定了?|定了)$
    (?:, and|;) [^,;]*\b(?:tests?\b[^,;]* pass(?:es)?|works(?: again)?|have now \w+ed\b.*)$|，[^，]*测试[^，]*通过$
    [,—-] ?(?:ok|okay|full stop|period|final|end of (?:story|discussion)|(?:and )?that'?s final|lock it in|decided)$
""")
_REQUEST = any_of(r"""
    (?:[,;]| [—–-]) (?:so |and )?(?:(?:can|could|would|will) (?:you|u)|go ahead|set (?:it|that) up|start with)\b.*
    , (?:so |and )?(?:please )?(?:update|fix|wire|redo|change) (?:it|that|this|them|the)\b.*|，(?:你?帮我|你先|麻烦你).*
""")
_POINTS_ELSEWHERE = any_of(r"""
    ^(?:it|its|it's|they|they're|that|that's|thats|this(?= is| was)|those|these|he|she)\b|^(?:它|这样|那样|这个|那个)
    \b(?:with|use|do|on|to|prefer|like|make|keep|for|chose|switch|drop|replace) (?:it|th(?:at|is|em|[oe]se))\W*(?:$|,)
    \b(?:with|use|do|prefer|like|make|chose) (?:that|this|those|your) \w|\bthe (?:first|second|third|other|last) one\b
    \b(?:option|plan|approach) (?:[a-d1-4]|one|two|three)\b|\bthe (?:latter|former|second|first)\W*(?:$|,)
    第[一二三][个种]|方案[一二三abc]|[用按选][这那你]|就这[么样]
""")
_CUE_WORDS = any_of(r"""
    \b(?:decid\w+|decision|settled|final|official|prefer\w*|remember|rule|general|future|forward|lock\w*|always)\b
    决定|定了|以后|记住
""")


def trimmed(sentence: Sentence) -> Sentence:
    """Without the filler before it and a request tacked on after it."""
    return sentence.without(_OPENING).without(_REQUEST)


def stands_alone(sentence: Sentence) -> bool:
    """Whether it says enough, and names what it is about."""
    core = _bare(sentence)
    topics = topic_words(_CUE_WORDS.sub(" ", core.text.lower()))
    weight = sum(len(word) / 2 if is_unspaced(word) else 1 for word in topics)
    opening = re.split(r"\bbecause\b|因为|(?<=.{25}), ", core.plain)[0]
    return weight >= 1 and len(core.text) >= 6 and not _POINTS_ELSEWHERE.search(opening)


def statement(*sentences: Sentence) -> str:
    line = ""
    for sentence in sentences:
        if text := " ".join(_bare(sentence).text.split()):
            stop = "。" if re.search("[\u3400-\u9fff]", text) else ". "
            is_word = re.match(r"[a-z'’]+(?:[,: ]|$)", text)  # `date-fns` and `useMemo` keep their spelling.
            line += (text[0].upper() + text[1:] if is_word else text) + stop
    return shortened(line, _LONGEST)


def _bare(sentence: Sentence) -> Sentence:
    return sentence.without(_OPENING).without(_LABEL).without(_OPENING).without(_CLOSING)
