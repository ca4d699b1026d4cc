"""Weak signs, none of which proves anything alone. Every pattern reads `Sentence.plain`."""

from llmwiki.curation.rules.cues import CLAUSE
from llmwiki.text.prose import any_of

VIA = r"(?:out |back )?(?:in|into|on|to|over|through|via|under|with|from|as|by)"
_WE_WILL = r"\b(?:let'?s|us to|we(?:'?ll| will|(?:'?re| are) going to)?|i'?ll|i want to) (?:just |now |only )?"
_WE_ARE = rf"(?:{CLAUSE}|\b(?:we'?re|we are|i'?m|i am) (?:\w+ )?)"
_NOUN = r"(?!(?:the|an?|it|that|this|th[eo]se|the[my]|i|you|me|my|to|sure|if|when|and|so|but|there|what)\b)[\w§./-]+"
_PLURAL = r"(?!(?:doe|alway|that|there|let|thank)s\b)[a-z-]{2,}[^\Wsui]s\b"
_PLACED = r"stored|tracked|kept|served|built|written|generated|hosted|sent|deployed|capped|valid for"
_SUBJECT = rf"(?:^it|{CLAUSE}(?:(?:the|our|this) )?{_NOUN}(?: {_NOUN}){{0,3}})"

# The stance that the user takes.
CHOOSES = any_of(rf"""
    (?:{CLAUSE}|{_WE_WILL})(?:use|go (?:with|for|back to)|stick (?:with|to)|stay (?:on|with)|adopt|standardi[sz]e)\b
    (?:{CLAUSE}|{_WE_WILL})(?:switch|migrate|move(?! on)|port|drop|ditch|replace|swap|rip|scrap|abandon|get rid)\b
    {_WE_WILL}(?:do(?! not)|take|pick|keep|store|host|deploy|build|write|support|proceed|get off)\b|不再用
    {_WE_ARE}(?:going (?:with|for|back)|(?:stick|stay|switch|mov|keep|migrat|dropp|ditch|replac|ripp|swapp|leav)ing)\b
    \bwe(?:'?re| are) (?:doing|done with|not (?:using|doing|going|supporting))\b|\b(?:that'?s|is) our\b|还是用|我们用
    \b(?:we|i)(?:'?ve)? (?:picked|went with|switched|moved|dropped)\b|\w it is(?:,| then| for|\W*$)|\w wins\b|统一
    ^(?:sold|agreed|deal)[,:] |^\S+ over \S+,|^那?就 ?[a-z]|[就改采选弃]用|[换改][成回]|就[选上走]|迁移?到|切换?到
""")
AMOUNT = any_of(r"\d+ ?(?:%|[mg]b\b|(?:second|minute|hour|day|week|month|year)s?\b|秒|分钟|小时|天|个月)")
ARRANGES = any_of(rf"""
    {_SUBJECT} (?:(?:stay|remain|live|belong|use|expire|last)s?|(?:go|goes|(?:run|ship|move|come)s?) {VIA})\b
    {_SUBJECT} (?:will|going to) be\b
    {_SUBJECT} (?:is|are|gets?) (?:\w+ )?(?:\w+ed by|{_PLACED})\b
    \b(?:is|are) [\w-]+[ -](?:based|only)\b|\w\w(?:(?<![不别调作引没有])用(?![户例了])|走|[放存][在到]|保留|部署[在到])
""")
STATES = any_of(rf"{_SUBJECT} (?:is|are|has|have|can'?t|only|\w+[^\Ws]s (?:the|an?|on|at|every))\b|是|只[能有]")
TASTE = any_of(r"""
    \bi(?:'?d| would)?(?: much| really| just)? (?:rather|prefer|like|love|hate|dislike|can'?t stand)\b(?! (?:us )?to)
    \bi(?: really| just)? (?:don'?t|do not) (?:like|want|need)\b|\bi want (?!to\b|an? |the )
    \b(?:not a fan|(?:i'?m|am) (?:tired|sick) of)\b|不喜欢|讨厌|受不了|我希望
""")
DIRECTS = any_of(rf"""
    {CLAUSE}(?:please |pls |kindly )?(?:(?:stop|quit) \w+ing|no (?!idea|need|worr|prob)[\w§]|don'?t|do not|avoid|ensure)
    \b(?:must|should(?:n'?t)?|needs? to|has to|have to|never|prefer|keep your)\b|\bonly(?: please)?(?:,|\W*$)
    \b(?:before|after|when(?:ever)?) (?:you|any|every|each)\b|不要|别(?![的人])|必须|禁止|不[许准得]|都[要用写得]
""")

# What gives the stance weight.
COMMITS = any_of(r"\b(?:let'?s|we|us|our|will|\w+ing (?:on|with|out|to)|it is|sold|wins|stays?)\b|我们|就")
DELIBERATED = any_of(r"""
    \b(?:talked|spoke|discussed|met|compared|evaluated|weighed|slept on|thought (?:about|it)|after all|agreed|sold)\b
    \bthen(?:\W*$|[.,])|\b(?:(?:going|sticking) with|change of plans?|scra(?:p|tch) (?:it|that))\b|商量|讨论|想了|算了
    \w it is, |\b(?:i was wrong|changed? my mind|on second thoughts?|was a mistake)\b
    (?<!in )\b\d+ \w+ (?:now\b|instead of \d)
""")
REASON = any_of(r"""
    \b(?:because|cause|cuz|bc|since|so that|as it|given|due to|otherwise)\b|(?<=\w) so (?!far|much|many)\w
    , (?:so|it'?s?|that'?s|they|they'?re|we|i)\b|因为|由于|毕竟|免得|不然|否则
""")
MERIT = any_of(r"""
    \b(?:too \w+|already|free|cheap\w*|expensive|costs?|licen[cs]\w+|simpler|easier|faster|safer|fewer|less)\b
    \b(?:overkill|worth|pain\w*|maintain\w*|built[ -]in|enough)\b|太|成本|已经有|免费|简单|方便|维护
""")
REJECTS = any_of(rf"""
    \b(?:instead|rather than|no more|rid of|(?:is|are) (?:out|gone)(?! of))\b
    ，(?:不[用要放许]|别)|不[要用]了|(?:{CLAUSE}no|(?:^|, )not) (?!need|idea)[\w§]
""")
EVERYWHERE = any_of(r"""
    \b(?:everywhere|anywhere|across the \w+|\w+-wide|by default|ever|generally|always(?! an? )|every time)\b
    (?:^|, )everything\b
    \b(?:whole|entire|in (?:this|our|my)) (?:codebase|project|repo|app|team)s?\b|\b(?:every|any|all) \w+ you\b
    \b(?:all|every|any) (?:of )?(?:our|my|new|future)\b|\b(?:for|in|on|after|before) (?:all|every|any) (?!the|of|\d)\w
    \b(?:all|every) (?:\w+ ){1,4}(?:must|should|uses?|are|gets?|needs?)\b|所有|全部都|全局|整个|统一|任何|每次|都一样
""")
# A plural with no article speaks of a kind of thing, not of the ones on the screen.
GENERIC = any_of(rf"""
    (?:{CLAUSE}|\b(?:in|into|for|of|want|like|hate|use|add|write|put) )(?:{_NOUN} ){{0,2}}{_PLURAL}|\bin \w+ code\b|都
""")
HABIT = any_of(r"\b(?:you keep|again|in my|how (?:i|we)|when(?:ever)? you|(?:stop|quit) \w+ing)\b|老是|总是|别再")
CONDUCT = any_of(r"""
    \b(?:answers?|repl(?:y|ies)|summar(?:y|ies)|recaps?|explanations?|comments|commit messages|ask(?:ing)?|style)\b
    \byour?\b|回答|回复|注释|提交信息|解释|总结
""")

# What takes weight away.
ERRAND = any_of(r"""
    ^(?:add|make|write|move|rename|remove|delete|update|upgrade|bump|install|fix|change(?! of)|convert|create|put|set)\b
    ^(?:run|start|restart|stop|open|read|look|try|pull|push|merge|rebase|refactor|split|tidy|clean|wire)\b
    ^(?:implement|enable|disable|explain|summari[sz]e|show|give|send|copy|can you|i need|need)\b|^[把加写跑查看给帮删]
""")
AT_HAND = any_of(r"""
    \b(?:th(?:is|at)(?! (?:repo|project|app|service|codebase|team|is|was|we|all)\b)|these|those|them|there|yet)\b
    \bthe (?:next|remaining|same|other|rest|last)\b|, just \w|^\w+ it for|\bi (?:want|need) to\b|[这那][个些条]|一下|先
""")
# The parts of one screen or one file, about which people choose all day.
SMALL = any_of(r"""
    \b(?:button|tooltip|label|icon|colou?r|header|footer|modal|component|helper|variable|function|loop|name|branch)\b
    \b(?:column|field|title|font|margin|method|parameter|the mock|stub|fixture|dict|statement|folder)\b|按钮|标题|颜色
    文案|图标|分支|变量
""")
COMPLAINS = any_of(r"""
    \b(?:bug|wrong|fail|crash|broken?|break|leak|stale|deadlock|hang|hung|flaky|corrupt|duplicate|stuck)(?:e?[sd]|ing)?\b
    \b(?:error|[45]\d\d|oom|random(?:ly)?|sometimes|intermittent\w*|off by|time[ds] ?out|freezes?|twice|slow|blank)\b|挂
    \b(?:does|is|are|wo)n'?t\b|\bnot work|\bbut (?:it|they)\b|\b(?:missing|spam|keeps \w+ing|takes \d+)\b|错|失败|丢
    异常|不[了对动]|有时|偶尔|乱码|死锁|卡|崩|重复|超时|泄漏|没了
""")

# How the assistant answers.
DONE = any_of(r"""
    (?:^|\b(?:i|we)(?:'ve| have)?(?: also)? |; )(?!noted)(?:\w{2,}[^e\W]ed|set|put|made|took|gave|(?:re)?wrote|split)\b
    \bnow\b|^done\b|\b(?:is|are) (?:gone|removed|installed|in place|set up)\b|^(?:with|after) (?:an?|\w+ing) .*,
    ^i (?!think|am|can|do|see|ha[vd]|was|found|suspect|need|suggest|recommend|w[io])[a-z]+ (?:it|the|them)\b|已(?!经)
    \bthe fix(?: is| was|:)|\b(?:fixe[ds]|(?:re)?solved) (?:it|this|by|with)\b|现在|[改换][成为用]|[加换改补删掉]了
    已经[把改加修]
""")
ADOPTED = any_of(rf"""
    \bnow (?:all )?(?:uses?|(?:runs?|go|goes|lives?|\w+ed|built) {VIA}|the|our)\b|\w it is\b|\bdependenc(?:y|ies)\b
    \b(?:switched|migrated|ported|adopted|standardi[sz]ed|(?:un)?installed|set up|configured|going with|we'?ll use)\b
    ^(?:i(?:'ve| have)? )?(?:replaced|swapped|moved|converted|rewrote)\b|, replacing\b|[改采]用|换成|[迁切].?到
    [接引]入|现在.?.?[用走]
""")
RETIRES = any_of(r"\b(?:gone|(?:remov|delet|uninstall|switch|migrat)ed|instead|replac\w+)\b|改用|换成|迁|切换|移除")
AGREES = any_of(r"^(?:(?:understood|got it|will do|noted|agreed|certainly|makes sense)\b|明白|收到|了解)")
PROMISES = any_of(r"""
    \b(?:from (?:now|here) on|going forward|in (?:the )?future|i(?:'ll| will) (?:always|never|stick|follow|keep to))\b
    \b(?:i'll|will|won't) .*\b(?:any ?more|again|that way|every|future)\b|记住了|以后|今后|[之往]后[都会新]|遵守
""")
NOTES = any_of(r"^(?:noted|good to know)\b|\bi(?:'ll| will) (?:remember|(?:keep|bear) \w+ in mind)|记[下住]了")
