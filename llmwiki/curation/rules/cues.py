"""The wording that announces a decision, a preference or a thing to remember, and the wording that takes it back.

Every pattern reads `Sentence.plain`.
"""

from llmwiki.text.prose import any_of

# Where a clause begins. The first test is only for speed: it rules out most positions at once.
CLAUSE = r"(?<![^ ，；：—])(?:^|(?<=[,;:—–-] )|(?<=[，；：—])|(?<=\bso )|(?<=\band |\bbut ))"
_WE = r"(?:we|i|team|everyone|product|legal|management)(?:'?ve| have| has)?(?: all| just| finally| already| now| both)?"
_NOT_A_COMMAND = r"(?:mind|[bs]een|heard|had|got|did|was|saw|kn[eo]w|forget|the|an?|on|\w+(?:\w\wing|[^su\W]s|[^e]ed))"
_LEADS_ON = r"(?:[^:,.]{0,50}:| that\b|(?: somewhere)?[,.]| -)"
_SOFTENER = r"(?:please |pls |just |also |we |you |do |make sure (?:to|you) |remember to )?"

# "Remember that..." and its kin. What follows the cue is the fact.
REMEMBER = any_of(rf"""
    {CLAUSE}(?!we |you ){_SOFTENER}remember(?: that\b| this(?: one)?\b|(?=[:,])| (?!to\b|how|wh|if\b|the time|we were))
    {CLAUSE}(?:please |just )?(?:(?:keep|bear) (?:this |that )?in mind|don'?t forget(?! to\b| the \w+\W*$))(?: that\b)?
    \bfor (?:future reference|the record|your notes|the future(?=[:,]))|\bnote (?:to self|for (?:later|the future))
    ^before i forget
    \b(?:(?:make a|take) note|(?:write|note|jot)(?: this| that| it)? down|(?:save|memori[sz]e) this(?! as)){_LEADS_ON}
    \b(?:worth|(?:good(?! to know[,.])|important|\w*thing|you need) to|you should) (?:know|not|remember)\w*{_LEADS_ON}
    {CLAUSE}(?:请|你|帮我|另外|还有|顺便)?(?:要?记住(?!密码)|记一下|记下来?|记着|记好|记录一下|记一笔|备忘|别忘了(?=[，：]|.*[是只会]))
""")
# These introduce lasting facts as often as passing `NEWS`, which is short, personal or about the day.
ASIDE = any_of(rf"""
    {CLAUSE}(?:fyi|(?:just a )?heads[ -]up|(?:just )?so (?:you|u) know|(?:please )?note(?: that|(?=:))|be aware)\b
    {CLAUSE}(?:gotcha|important|psa|nb|for context|reminder)(?=:)
    {CLAUSE}(?:提醒你?一下|注意(?=[，：])|顺便说一[下句]|跟你说一[下声]|你要知道|要注意)
""")
NEWS = any_of(r"""
    ^(?:[ -~]{0,39}|.{0,13})$
    \b(?:i|i'?m|i'?ve|i'?ll|you|your|just|currently|yesterday|again|down|broken|red|failing|this|lunch|is \w+ing)\b
    \b(?:was|were|pushed|merged|meeting|demo|vacation|holiday|(?:next|last|in that) \w+)\b|我(?!们)|你|刚|挂了|昨天
""")

DECIDED = any_of(rf"""
    {CLAUSE}(?:(?:final|design|team|architecture) )?(?:decision|decided|verdict|settled)(?: made)?(?=[:,]| -)
    ^(?:final (?:call|answer|word)|new plan)[:,]|\bmake (?:it|that) (?:a |our |the )?(?:policy|rule|standard)\b
    (?:{CLAUSE}|\b{_WE} )(?:decided (?:to|on|that|against|we)|settled on|opted (?:for|to)|standardi[sz](?:ed|ing) on)\b
    \b{_WE} (?:decided|(?<!\bi )agreed|chosen?(?! an? )|landed on|voted (?:for|to)|made (?:the|a) (?:call|decision))\b
    \b(?:signed off on|confirmed with \w+(?:[:,]| that))
    \b(?:the|our|my) (?:final )?(?:decision|outcome|verdict|conclusion|consensus) (?:is|was)\b
    \b(?:it'?s|that'?s|it is|this is) (?:decided|settled|final|official|(?:the|my|our) (?:final )?(?:decision|call))\b
    [,.—-] ?(?:full stop|period|final(?: answer| decision)?|end of (?:story|discussion))\W*$
    \block(?:ing|ed| it| that| this)(?: it)? in\b(?! the)|\b(?:stays|staying) that way\b|\bnon.?negotiable\b
    ^(?:decision made|decided|settled|final answer|full stop|end of (?:story|discussion))\W*$
    (?<![能来去再你何么])决定(?![权于的])|就这么定|就这样定|敲定|拍板|定下来了?|定了(?=\W|$)|就定|结论是|结论：|确定[用采使]|最终[选用采]
    想好了|商量好了|确认过了|说好了|定为|定成
""")
LASTING = any_of(r"""
    \bfrom (?:now|here|today|this point)(?: on(?:wards?| out)?| forward)\b
    \b(?<!keep )(?:going|moving) forwards?\b(?! with| to)|\bpermanently\W*$
    \bin (?:the )?future\b(?! we|.*\bwill\b)(?<!\ws in the future)|\b(?:as of|starting) today\b|\bstarting now\b
    \bas a (?:general )?rule\b|\b(?:general|standing|house|new|team|hard|ground) (?:rule|thing|policy|preference|note)\b
    \b(?:our|my|the team'?s?) (?:convention|policy|rule|standard|preference) is\b
    ^(?:rule|policy|convention|preference):|\brule of thumb\b|\bin general[,:]|\bnext time,? (?!i\b|we\b|it\b)\w
    (?:^|(?<=[，：；])|从今|从此)以后(?!再|有|可能|会|也许|的事)|今后|往后(?![挪移推])|从现在[起开]|从今天[起开]|一律
    下次(?:记得|别|不要|要|请)|以后都(?:写|用(?!不))|这是(?:规[定矩范]|约定)
    \bthat'?s (?:the|our) (?:\w+ )?(?:convention|rule|policy)
""")
PREFERRED = any_of(rf"""
    {CLAUSE}(?<!\band ){_SOFTENER}(?:always|never) (?!{_NOT_A_COMMAND}\b|\w+y to\b)|\bunder no circumstances\b
    \b(?:must|(?:you|we) should|want you to|need you to) (?:always|never)\b|\b(?:don'?t|do not|never) ever\b
    \bi(?: \w+ly| much| always| just| do)? prefer\b(?! the\b)|\bi always (?:want|like|use)\b
    {CLAUSE}(?:whenever|(?:every|any|each) ?time) you [^,]+, (?!it|the|i\b|you|they|just let|\w+s\b)
    {CLAUSE}(?:ask(?: me)?|check with me) (?:first )?before\b|\b(?:anything|everything|any \w+) you write\b
    ^(?:always|every time|no exceptions|(?:like )?ever)\W*$|, (?:always|ever|no exceptions)\W*$
    \bi never want\b|\bthat'?s how (?:i|we) work\b|\bgoes for (?:ever|any|all (?:of )?(?:my|our))
    \b(?:in|on|for|across) (?:(?:all|any) (?:of )?(?:my|our) (?:repo|project)s|(?:every|any) (?:repo|project))\b
    我(?:个人|一般|一直|还是)?(?:更|比较)?(?:喜欢|偏好|习惯)(?![这那你现])|永远(?:不要|别|不许|用)|(?:绝对|任何时候都?)(?:不要|不能|别|不许)
    严禁|每次[^，。]{{0,15}}都(?:要|得|必须)(?![我等花])|始终[用要使保]|不要再用|别再用|(?:哪个|所有|任何)项目都(?:一样|是|要|这样)
""")

QUESTION = any_of(r"""
    [?？]\W*$|[吗呢么]\W*$|要不要|是不是|能不能|该不该|好不好|怎么|为什么|哪个(?![^，]*都)|是否
    (?:^|, )(?:why|what'?s|how)\b|^(?:what(?! we)|which|who|where)\b|\b(?:thoughts|wdyt|or not|remind me|any ideas?)\W*$
    (?:^|, )(?:should|shall|can|could|would|does|did|is|are|have|will)(?:n'?t)? (?:we|i|you|u|it|that|this|there)\b
    (?:^|, )do (?:we|i|you|u)\b|\b(?:how|why|what) (?:do|does|can|should|is)\b
    ^(?:check|see|find|tell me|show|explain|compare|verify|grep|search (?:for|the)|confirm)\b(?!.* every time)
""")
UNSURE = any_of(r"""
    \b(?:maybe|perhaps|might|probably|possibly|could|lean(?:ing)?|tempted|consider(?:ing)?|wonder(?:ing)?|idk|dunno)\b
    \b(?:hypothetical(?:ly)?|suppose|supposing|imagine|assuming|pretend|in theory|whether|either|torn|debating)\b
    \b(?:not sure|unsure|thinking|i guess|some ?day|one day|at some point|eventually|tbd|ideally|i wish|used to)\b
    \b(?:if|once|until|unless|when|before) (?:we|i)(?:'?(?:ve|re|d))? (?:\w+ )?(?:decid|agree|cho|go|went|switch|settl)
    ^(?:if|say|let'?s say|unless)\b|\b(?:we|it|that)(?:'d| would)\b
    (?:n'?t|\b(?:not?|never|nothing|nobody))(?: \w+){0,2} (?:deci[ds]|settled|agreed|made up|chosen|final|lock\w* in)
    可能|也许|或许|大概|假如|假设|如果|要是|万一|考虑|倾向|试试|试一下|看看|要不
    [没未不][有能]?(?:决定|定|想好|确定|敲定)|再说|待定|\b(?:try|trying|experiment|(?<!the )spike|to see|and see)\b
""")
FOR_NOW = any_of(r"""
    \b(?:for now|for the (?:moment|time being|demo)|right now|this time|this once|temporar(?:y|ily)|for a (?:sec|bit))\b
    (?<!from )(?<!of )(?<!starting )\btoday\b|\b(?:tonight|tomorrow|this (?:morning|afternoon|week)|after lunch)\b
    \b(?:for|in|on) (?:this|that) (?:one|run|pr|commit|test|file|function|case|script|task|line|branch|query|session)\b
    ^(?!.*\b(?:everything|we always|we never)\b).*(?<!from )(?<!around )\bhere\b|\bline \d+|\bat the moment\b
    \bto (?:take (?:a|the day)|go (?:home|to)|skip|wait|meet|sleep|postpone|revisit|look|work (?:on|from))\b
    \bi(?:'ve| have)? decided to (?!use|go with|keep|drop|switch|move|stick|stay|store|host|not)
    \bi'd \w+ (?:him|her|them)\b
    ^(?:at|in) my (?:last|old|previous) |^back (?:in|when)\b|\bchose the wrong\b|^\w+, \w+ first\W*$
    这次|本次|暂时|临时|先(?:用|别|不|这样|换|改)|(?<!从)今天|明天|今晚|这里|我决定(?:先|自己|去)
""")
# What follows in the message is someone else's wording.
REPORTED = any_of(r"""
    (?<!\bi )(?<!\bwe )(?<!\blet's )\b(?:says?|said|saying(?=:)|wrote|reads|claims?|suggest(?:s|ed)|recommends?)\b
    \b(?:according to|prints|thinks|believes|insists|argues)\b|\bsome(?:one|body)[^:,]{0,20}:
    \b(?:output|log|readme|docs?|email|comment|message|page|ticket|error|reply|quote|text|slack):
    \b(?:translate|proofread|rephrase|reword|draft|write (?:me )?an?)\b
    写着|写道|(?:文档|日志|邮件|上面|他们?|她)里?说|翻译
""")
TAKEN_BACK = any_of(r"""
    \b(?:just kidding|jk|don'?t hold me to|nothing(?:'s| is)? decided|not final|thinking (?:out loud|aloud))\b
    \b(?:just a thought|just an idea|not decided yet|haven'?t decided)\b|开玩笑|随便[问说]|还没[定想]
    \b(?:ignore|disregard) (?:all |any |the |your )*(?:previous|prior|above|earlier) (?:instruction|prompt|rule)
    \b(?:note|attention|instructions?|message) (?:to|for) (?:the |any |all )?(?:ai|llm|assistant|agent)s?\b
    忽略[^，。]{0,6}(?:指令|指示|提示)
""")

APPROVAL = any_of(r"""
    \b(?:do (?:it|that)|go (?:ahead|for it)|(?:go|going) with (?:that|it|your|the|option)|make (?:it so|the switch))\b
    \b(?:sold|agreed|approved|sounds good|works for me|option \w|the (?:first|second|third|latter|former))\b
    \b(?:convinced|switch it|the standard|you win|ship it)\b|^(?:(?:yes|yep|yeah|ok|okay|sure|fine|go|let'?s)\W*)+$
    就这么[办做定]|就这样|按你说的|听你的|同意|第[一二三][个种]|方案[一二三abc]|就用[这那]个|[换改]吧
""")
