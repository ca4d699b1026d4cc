"""Secrets that their setting gives away: a name, a flag, a header, a URL or a sentence.

Most code that says `token` or `password` holds no secret, so the value is judged as well as its name.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto

from llmwiki.text.secret_shapes import REDACTED

Span = tuple[int, int]


class Kind(Enum):
    PASSWORD = auto()  # People choose these, so even a plain word may be one.
    TOKEN = auto()  # Machines make these.
    DOUBTFUL = auto()  # Mostly harmless, as in `cache_key`: only a random value counts.


class Form(Enum):
    LITERAL = auto()  # In quotes, in a shell or in a URL: the value is not a variable.
    SETTING = auto()  # Alone on the rest of its line, as in YAML.
    LOOSE = auto()  # In code or prose.


# A value is judged by its start, so that one which is kept costs a bounded time.
_JUDGED_CHARS = 200

_NAME_WORDS = ("pass", "pw", "secret", "token", "key", "auth", "credential", "sig", "sessionid", "密码")
_NAME = rf"(?:{'|'.join(_NAME_WORDS)})[\w-]{{0,40}}+"
_ASSIGNS = (
    r"""(?:\\{0,3}["']\]?|`|\*\*)?(?:: ?&?(?:str|string|secretstr)(?= ?=))?[ \t]{0,40}+"""
    r"(?::=|=>|[?:]?=(?![=~])|:(?!:)(?:\*\*(?= ))?|：)[ \t]{0,40}+(?:[|>]-?(?:\r?\n|\\n)[ \t]++)?"
)
_SAYS = r"(?: (?:for|of|to|on)(?: [\w.@'-]{1,40}){1,4}?)? (?:is|was|to)(?: now| still| set to)?:? +|是 ?"
_LINKS = (
    rf"(?P<assigns>{_ASSIGNS})|(?P<says>{_SAYS})"
    r"""|(?P<pairs>>|\\?["'], ?(?=\\?["'])|\\?"?,?(?:\s|\\n){1,40}\\?"?value\\?"?[:=] ?)|(?P<space> +)"""
)
_NAMED = rf"(?P<name>{_NAME})(?:{_LINKS})"

_PASSWORD_NAME = r"(?:pass_?(?:word|wd|phrase|code)|(?:^|_)(?:pwd?|pass)|密码)(?:_?\d+|_prod|_dev|_confirmation)?$"
_TOKEN_NAME = (
    r"(?:secret|token|credentials?|(?:^|_)auth|(?:api|access|secret|private|signing|encryption|master|account|auth"
    r"|license|subscription|client|app)_?key(?:_base|_data)?)(?:_?\d+|_prod|_dev|_value)?$"
)
_DOUBTFUL_NAME = r"(?:^|_)(?:key|sig|signature|sessionid|password|secrets?|token)(?:_|$)"
_HARMLESS_NAME = (
    r"(?:public|pub|primary|foreign|sort|cache|partition|idempotency)_?key$|(?:page|next|continuation)_token$"
    r"|(?:first|second|last|next|one|single|multi|render|tests?|all|to)_pass$"
    r"|_(?:id|name|file|path|dir|url|uri|type|hash|sha|commit|arn|env|ref|stdin)$"
)

_PLACEHOLDER = (
    r"\[REDACTED\]|\$[{(]|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d|env:\w+)(?![\w$@!#%^&*])|\{\{|#?\{[\w.\[\]'\"()]*(?:\}|$)"
    r"|<[\w -]+>?$|%(?:\w+%|[sdv](?!\w)|\(\w+\)s)|[\W_xX]*$|[\w-]{0,12}(?:\.\.\.|…|\*{3})$"
    r"|(?:[A-Z]+_)+[A-Z]+$|~/|\.\.?/|(?:/[a-z_.][a-z0-9_.-]*)+/?$|/Users/|[A-Z]:\\|(?:https?|op)://|![A-Z][a-z]+$"
    r"|\d+(?:\.\d+){2,}$|(?i:your|insert|replace)[_ -]"
)
_CODE = (
    r"[&*!@:(\[{-]{0,2}[A-Za-z_][A-Za-z_]*\d{0,3}(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*"
    r"(?:[(\[<](?:$|[A-Za-z_\"'()\[{&*:-]|\d+(?:$|[,)\]:]))|(?:\??\.|::|->)[A-Za-z_]+\d{0,3}!?$)"
    r"|[&*(\[{][A-Za-z_]*$|(?:[uif]|u?int|bytes|float|utf-?|sha-?|base|argon|oauth)\d+\w{0,2}$"
)
_ORDINARY = (
    r"(?i)(?:true|false|yes|no|on|off|null|nil|none|undefined|str|string|text|bytes|bool|boolean|int|number|any"
    r"|object|varchar|required|optional|hidden|empty|missing|invalid|incorrect|wrong|hashed|value|include|omit"
    r"|same-origin|bearer|basic|token|secret|key|pass|pwd?|password|redacted)$"
)
_WORDS = r"(?:[A-Za-z][a-z]{1,14}+\d{0,3}+[_. -]?|[A-Z]{2,5}(?![a-z])[_-]?|v\d[_-]?)++"
_UUID_OR_COMMIT = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40}"

_QUOTE = r"""(?:[bfr](?=["']))?(\"\"\"|'''|\\{0,3}["']|[`“‘])"""
_BARE = r"""(?:(?!;[\w ]{1,30}=|,\w{1,30}[=:]|&&|</|\\{1,4}[nr"'])[^\s"`，。])*+"""
_BARE_IN_URL = r"""[^\s"'`&#<>\\]*+"""

_ARGUMENT = r"""(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s"'`\\]++)"""
_SAME_COMMAND = r"\b(?:[^\n|;]|(?<=\\)\n){0,200}?\s"
_START = r"(?:\b|(?<=\\[nt]))"  # In JSON, a line break is a backslash and a letter.
# Words that must be in the lower-case text, and a pattern whose group is the secret.
_PLACES = (
    (("://",), r"""://[^\s/:"\[]{0,100}+:(?!\d{1,5}[/?#,])([^\s/"`]{1,2000}|[^\s:@"`]{1,200}+)@(?=[\w\[${/])"""),
    (("://",), r"https?://((?=[A-Za-z_-]{0,40}\d)[\w-]{20,}+)(?::x-oauth-basic|:)?@"),
    (("mysql", "mariadb"), rf"{_START}(?:mysql|mariadb)(?:-?dump|-?admin|import|sh)?{_SAME_COMMAND}-p({_ARGUMENT})"),
    (("sshpass",), rf"sshpass -p ?({_ARGUMENT})"),
    (
        ("login", "mongo"),
        rf"{_START}(?:(?:docker|podman|az|oc) login|mongo(?:sh|dump|restore)){_SAME_COMMAND}-p ({_ARGUMENT})",
    ),
    (("redis-cli",), rf"redis-cli{_SAME_COMMAND}-a ({_ARGUMENT})"),
    (
        ("curl",),
        rf"""curl{_SAME_COMMAND}(?:-[a-zA-Z]{{0,4}}u ?|--(?:proxy-)?user[ =])\\?["']?"""
        rf"""[^\s:]{{0,99}}:({_ARGUMENT})""",
    ),
    (("identified",), rf"(?i)identified (?:with \w{{1,40}} )?by (?=['\"])({_ARGUMENT})"),
    (("machine ",), rf"machine \S{{1,200}}\s++login \S{{1,200}}\s++password ({_ARGUMENT})"),
    (
        ("authorization",),
        r"""(?i)authorization\\?["']?\]?[ \t]?[:=,][ \t]*+\\?["'`]?"""
        r"""(?:bearer|basic|token|bot|api-?key|negotiate|ntlm) """
        r"((?![a-z]{1,12}(?:[\s.,]|$)(?<!\n)[ a-z])[\w.~+/=:|-]{4,}+)",
    ),
    (
        ("authorization",),
        r"""(?i)authorization\\?["']?:[ \t]*+\\?["']?((?=[a-z_-]{0,40}\d)[\w.~+/=-]{16,}+)(?! \w+=)""",
    ),
    (("bearer ",), r"(?i)\bbearer ((?=[a-z_.-]{0,40}\d)[\w.~+/=-]{16,}+)"),
    (("digest ",), r"""Digest [^\n]{0,400}?response=\\?"(\w++)"""),
    (
        ("cookie",),
        r"""(?i)(?:cookie\\?["']?:|--cookie)[ \t]*+\\?["']?"""
        r"""([\w.-]{1,100}=(?![${<\[])(?:"[^\s"]++"|[^\s;"'`\\])++"""
        r"""(?:; ?[\w.-]{1,100}=(?:"[^\s"]++"|[^\s;"'`\\])*+)*+)""",
    ),
)


def without_named_secrets(text: str) -> str:
    return _redacted(_redacted(text, _placed_secrets), _named_secrets)


def _redacted(text: str, find: Callable[[str, str], Iterator[Span]]) -> str:
    # The dotted capital I is the one letter whose lower case is longer, which would shift every position.
    lowered = text.replace("İ", "I").lower()
    kept, position = [], 0
    for start, end in sorted(find(text, lowered)):
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(kept) + text[position:]


def _placed_secrets(text: str, lowered: str) -> Iterator[Span]:
    for words, pattern in _PLACES:
        if any(map(lowered.__contains__, words)):
            for match in re.finditer(pattern, text):
                quotes = int(match[1][0] in "\"'")
                start, end = match.start(1) + quotes, match.end(1) - quotes
                if not _stands_in(text[start:end][:_JUDGED_CHARS]):
                    yield start, end


def _named_secrets(text: str, lowered: str) -> Iterator[Span]:
    if not any(map(lowered.__contains__, _NAME_WORDS)):
        return
    pattern, position = re.compile(_NAMED), 0
    while match := pattern.search(lowered, position):
        span = _secret_after(text, match)
        position = span[1] if span else match.end()
        if span:
            yield span


def _secret_after(text: str, match: re.Match[str]) -> Span | None:
    before = text[max(match.start() - 60, 0) : match.start()]
    lead = re.split(r"\\[nrt]|[^\w-]", before)[-1]
    name, before = lead + text[match.start() : match.end("name")], before.removesuffix(lead)
    kind = _kind_of(name)
    is_test_report = name == "PASS" and ":" in match[0]
    if not kind or is_test_report or before.endswith(("${", "/")):
        return None
    is_flag, in_url = name.startswith("-"), before.endswith(("?", "&", "&amp;"))
    quote = re.compile(_QUOTE).match(text, match.end())
    start = quote.end() if quote else match.end()
    value_pattern = re.compile(_inside(quote[1]) if quote else _BARE_IN_URL if in_url else _BARE)

    def value_up_to(limit: int) -> str:
        value = (value_pattern.match(text, start, limit) or [""])[0]
        return value if quote else re.sub(r"(?<![.,;:)\]}'])(?!\.\.\.)[.,;:)\]}']++$", "", value)

    value = value_up_to(start + _JUDGED_CHARS)
    after = text[start + len(value) : start + len(value) + 3]
    link = match[match.lastgroup or 0]
    if match["space"] and not is_flag:
        # Only SQL's `PASSWORD 'x'`, or a random value, as in "use token x".
        form, kind = (Form.LITERAL, kind) if quote and name == "PASSWORD" else (Form.LOOSE, Kind.DOUBTFUL)
    elif match["pairs"] and "value" not in link and not after.startswith("</"):
        form, kind = Form.LOOSE, kind if is_flag else Kind.DOUBTFUL
    elif match["says"] and (not quote or quote[1] == "`"):
        ends_sentence = link.endswith(" is ") and re.match(r"\.?(?:\r?\n|$)", after)
        is_state = re.fullmatch(r"[a-z]+(?:ed|ing|ble|ive|ary|ect|ure)|[a-z]{1,6}|[a-z]+(?:-[a-z]+){1,2}", value)
        form = Form.SETTING if ends_sentence and not is_state else Form.LOOSE
    elif quote or in_url or (link == "=" and (is_flag or name.isupper())) or (is_flag and name != name.upper()):
        # "the --password flag" is prose, and a quote that never closes ends the string that holds the name.
        is_prose = match["space"] and not quote and value in ("flag", "option", "argument", "and", "or", "is", "to")
        if is_prose or (quote and re.match(r"[\s,;)\]}+]", value)):
            return None
        form = Form.LITERAL
    else:
        is_alone = re.match(r"\r?\n|\\n|$| #|</|;\w", after) and (link == "=" or "=" not in link)
        form = Form.SETTING if is_alone else Form.LOOSE
    is_code = (not quote or quote[1] == "`") and re.match(_CODE, value)
    if is_code or value.startswith("--") or not _is_secret(value, kind, form, name):
        return None
    return start, start + len(value_up_to(len(text)))


def _inside(quote: str) -> str:
    """A pattern for the text of a string, up to its closing quote."""
    closing = re.escape({"“": "”", "‘": "’"}.get(quote, quote))
    escape = r"\\\\\\.|" if quote.startswith("\\") else r"\\.|"
    return rf"(?:(?!{closing})(?:{escape}[^\r\n]))*+"


def _kind_of(name: str) -> Kind | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    if re.search(_HARMLESS_NAME, words):
        return None
    if re.search(_PASSWORD_NAME, words):
        return Kind.TOKEN if name in ("pass", "PASS", "Pass", "pwd", "PWD") else Kind.PASSWORD
    if re.search(_TOKEN_NAME, words):
        return Kind.TOKEN
    return Kind.DOUBTFUL if re.search(_DOUBTFUL_NAME, words) else None


def _stands_in(value: str) -> bool:
    return bool(re.match(_PLACEHOLDER, value) or re.match(_ORDINARY, value)) or value == REDACTED[:-1]


def _is_secret(value: str, kind: Kind, form: Form, name: str) -> bool:
    if len(value) < 3 or _stands_in(value):
        return False
    is_words = bool(re.fullmatch(_WORDS, value.lstrip("_")))
    is_mixed = bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    is_random = len(value) >= 16 and not is_words and (is_mixed or len(re.findall("[a-z][A-Z]", value)) > 2)
    if kind is Kind.DOUBTFUL:
        is_id = re.fullmatch(_UUID_OR_COMMIT, value) and not name.isupper()
        return is_random and not is_id and bool(re.fullmatch(r"[\w+/=%-]+", value)) and not _is_path(value)
    if kind is Kind.TOKEN:
        if " " in value or _is_path(value) or not value.isascii():
            return False
        if form is Form.LITERAL and (name.isupper() or re.search("(?i)secret|key", name)):
            return len(value) >= 6
        return is_random or (is_mixed and len(value) >= (8 if is_words and form is Form.LOOSE else 6) + is_words)
    if form is Form.LITERAL:
        return not (" " in value and "password" in value.lower())
    if not value.isascii() and not re.search(r"[!-~]", value):
        return False
    if is_random or re.search(r"\d|[!@#$%^&*+].|.[!#$%]", value):
        return len(value) >= 4
    is_variable = re.search(r"(?i:pass|pw)|_|^[A-Z][a-z]+[A-Z]|^[a-z]+[A-Z][a-z]+$", value)
    return form is Form.SETTING and not is_variable


def _is_path(value: str) -> bool:
    return bool(re.fullmatch(r"(?:[a-z0-9_.-]*/)+[\w.:-]*", value))
