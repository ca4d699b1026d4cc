"""The English and Chinese wording that tells what a turn does. Other languages are sorted by their subjects alone."""

import re


def _cue(english: str, chinese: str = "") -> re.Pattern[str]:
    """Patterns match lower-case text with straight apostrophes, as `folded` gives it."""
    spaced = re.sub(r"\s*\n\s*", "", english)
    return re.compile(rf"\b(?:{spaced})\b" + (f"|{chinese}" if chinese else ""))


def folded(text: str) -> str:
    return text.lower().replace("’", "'")


# Words that turn up whatever the subject is, so that sharing them says nothing.
EVERYDAY_WORDS = """
    add include new old large small big high low common important example number people person year day week month
    today tomorrow yesterday two three four five six seven eight nine ten come came find found call become became
    change cause consider provide require result create based general usually typically especially likely possible
    available type kind form case place world area level amount several various certain specific main major known
    given taken follow increase reduce lead set run ran end early late recent heard hear ask talk learn read write
    wrote answer question information according able feel felt similar difference related affect effect benefit fact
    reason test pass commit push file line code branch update remove btw etc remember noted decide prefer understood
    测试 提交 通过 文件 代码 现在 今天 以后 记住 决定
"""

# How a prompt stands to the one before it.
REPLY = _cue(
    """^(?:ok|okay|k|yes|yeah|yep|no|nope|not quite|sure|and|but|then|also|wow|cool|nice|great|good|hm+|oh|ah+|ugh
    |thanks|interesting|really|agreed|go|continue|what about|how about|what else|tell me more|still|same)""",
    "^(?:好|行|对|嗯|不对|可以|继续|那|再|还|然后)",
)
POINTER = _cue("it|its|that|those|these|this|they|them|their|he|his|him|she|her|else|others?|ones|again", "这|那|它")
ADDITION = _cue(r"(?:too|again|then|instead|as well)(?=\W*$)|you mentioned|you said")
CHORE = _cue(
    "commit(?:ted)?|push(?:ed)?|lint|undo|revert|retry|try|(?:re-?)?run (?:the |all )*tests?", "先?提交|跑一下|撤销"
)
PASTED_ERROR = _cue(r"\w+(?:error|exception)(?=:)|traceback")
CHANGE_OF_SUBJECT = _cue(
    """next up|moving on|new (?:topic|task|question|subject)|unrelated|something (?:else|different)|switching to
    |(?:different|separate|another) (?:topic|task|subject|thing)|on another note|quick one|back to""",
    "换个话题|另一件事|另一个问题|回到",
)
ASIDE = _cue("by the way|btw|while (?:we|you)(?:'re| are)|side note|speaking of|that reminds me", "顺便|对了|另外")

# What a turn is.
DECISION = _cue(
    """(?:we|i)(?:'ve| have)? (?:decided|chose|settled on|agreed)|(?:let'?s|we'?ll|i'?ll) (?:go with|use|switch|stick)
    |going with|from (?:now|here) on|decision(?=:)|^decided|^sold|agreed|we will use|(?:switch|mov)(?:e|ing) to
    |(?:always|never) use|(?:i|we)(?:'d)? (?:much )?(?:prefer|rather)""",
    "决定|就定|定了|就用|统一用|一律|改用|采用",
)
UNDECIDED = _cue(
    "hypothetically|what if|nothing decided|(?:not|haven'?t) decided|leaning|maybe we|should (?:we|i)",
    "没想好|没决定|假如|要不要",
)
TROUBLE = _cue(
    r"""bugs?|fix|broken?|crash\w*|fail(?:s|ed|ing)?|errors?|\w+error|exception|traceback|regression|typo|flaky|hangs
    |(?:not|doesn'?t|isn'?t|stopped) work\w*|does not exist""",
    "报错|修复|修掉|修一下|崩溃|挂了|失败|复现|出错|拼错",
)
REPAIR = _cue("^found it|fixed|root cause|the bug|reproduced", "修好|修复|复现|原因是")
RESHAPING = _cue(
    r"refactor\w*|renam\w+|extract\w*|clean ?up|tidy|simplify|restructure|dedup\w*|unused|rewr[io]te|ported|split",
    "重构|重命名|改名|抽出|拆分|清理",
)
BUILDING = _cue(
    "add|implement|build|create|write|make|set up|hook|wire|support|install|update|change|stub|deploy|generate",
    "加|实现|新建|写|做|搭|改",
)
WORK_REPORT = _cue(
    """(?:^|(?<=[.!] )|(?<=\\bi )|(?<=\\bi've )|(?<=\\bi have ))(?:added|implemented|created|built|wrote|changed|updated
    |installed|removed|deleted|moved|replaced|committed|pushed|merged|deployed|tagged|rebased|done|set|opened)
    |(?:it|they) now|now (?:returns?|shows?|uses?|runs?|has|have)""",
    "已改|已把|已提交|已添加|加了|加好|写完|改好|新建了",
)
DEED = _cue(r"[a-z]{3,}ed(?= (?:the|it|them|both|all|an?|as|to|\d+)\b)")  # An answer that opens like a commit message.
STUDY = _cue(
    """compare|comparison|versus|vs|research|investigate|look (?:at|into)|trade-?offs?|pros and cons|options|evaluate
    |alternatives?|difference between|explain|benchmark|profile|stud(?:y|ies)|suggest|thoughts""",
    "对比|比较|调研|研究|区别|看看|查一下|分析",
)
SMALL_TALK = _cue("brb|afk|lol|lmao|haha+|good ?night|bye|see you|gotta go", "哈哈|晚安|再见")
ASKING = _cue(
    "^(?:what|whats|why|how|where|when|which|who|is|are|does|did|can|could|should|would|any)", "[?？吗]|哪|什么"
)

# How a turn leaves the work.
STUCK = _cue(
    """(?:(?<=\\bis )|(?<=\\bare )|(?<='m )|(?<='re )|(?<=\\bam )|(?<=\\bstill )|^)(?:blocked|stuck)
    |blocked (?:on|until)|(?<!no )blocker|waiting (?:for|on)|on hold|park(?:ed)? (?:it|this|that)
    |(?:can'?t|cannot|unable to) (?:proceed|continue|go on|go further)""",
    "卡住|卡在|阻塞|搁置|无法继续|还在等",
)
UNFINISHED = _cue(
    r"""wip|work in progress|as a draft|still (?:fail|need|broken)\w*|not (?:yet )?(?:done|finished|fixed|merged)
    |next step""",
    "还差|还没|接下来|下一步",
)
FINISHED = _cue(
    """committed|pushed|merged|deployed|shipped|released|fixed|resolved|finished|done|completed?|works now
    |(?:tests?|suite|build|all \\d+) (?:now |still |all )?pass(?:es|ed)?""",
    "已提交|已合并|已部署|已上线|修好|已修复|完成了|全部通过|测试通过|搞定",
)
COMMISSION = _cue("(?:please |can you )?(?:write|create|build|generate|install|set up)", "(?:请|帮我)?(?:写|新建|搭)")
DELIVERY = _cue(
    "(?:i(?:'ve| have)? )?(?:added|wrote|written|created|built|generated|installed|set up)", "写[好完]了|新建了"
)
CONFIRMED = _cue("(?:that|it) (?:works|worked|fixed it)|works now|all done|ship it|solved", "搞定|解决了|可以了")
