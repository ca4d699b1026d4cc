"""Take out of a text what must reach neither the disk nor a model. A defence, not a guarantee."""

import os
import re
from collections.abc import Sequence

from llmwiki.text.citations import NOTICE, TAG
from llmwiki.text.secret_names import without_named_secrets
from llmwiki.text.secret_shapes import REDACTED, without_shaped_secrets

_PRIVATE_TAG = r"(?i)<(/?)private\s*+>"

_DEEPEST = 8
_LONE_VALUE = r"(?m)^#+ (?P<name>.{1,120})\n++(?P<value>\S{6,}+)$"
_ENCODED = (
    r"(?m)^(?:[ >]*+(?=\S*?[A-Z])(?=\S*?[a-z])(?=\S*?\d)[A-Za-z0-9+/]{60,}+=*+ *+(?:\n|\Z))++(?:[A-Za-z0-9+/]++=*+$)?"
    r"|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}+=*+"
)

_NOTICE = re.escape(NOTICE).replace("'", "(?:'|’|&#x27;|&#39;)")
_TAGGED_BLOCK = (
    rf'(?:<{TAG}(?:>(?:\s|\\[nr])*+| notice=\\?"){_NOTICE}|(?m:^)<{TAG}>\r?\n)(?:[^<]++|<(?!/?{TAG}))*+</{TAG}>'
)
# In this template a space stands for optional white space, and S for a JSON string.
_JSON_BLOCK = (
    (
        r'\{ "%s" : S , "notes" : \[ (?:\{ "path" : S , "date" : S , (?:"other_project" : S , )?"passages" : \[ '
        r'(?:\{ "heading" : S , "text" : S \} ,? )*+\] \} ,? )*+\] \}'
    )
    .replace(" ", r"\s*+")
    .replace("S", r'"(?:[^"\\]++|\\.)*+"')
) % TAG
_OWN_BLOCK = rf"(?:{_TAGGED_BLOCK}|{_JSON_BLOCK})(?:\r?\n){{0,2}}"


class Scrubber:
    """Redacts secrets and the user's own patterns, omits private text and recalled blocks, and shortens the home."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = tuple(patterns)

    def __call__(self, text: str) -> str:
        # Recalled notes go first: an unclosed <private> in one must not swallow the prompt after it.
        if TAG in text:
            text = re.sub(_OWN_BLOCK, "", text)
        return with_short_home(self._redacted(text))

    def for_model(self, text: str) -> str:
        """For text on its way out. It may be the middle of a key, so no long run of encoded data stays either."""
        return self._redacted(re.sub(_LONE_VALUE, _named_by_heading, re.sub(_ENCODED, REDACTED, text)))

    def _redacted(self, text: str) -> str:
        text = without_named_secrets(without_shaped_secrets(_without_private(text)))
        for source in self._patterns:
            text = _without_matches(text, source)
        return text


def _named_by_heading(found: re.Match[str]) -> str:
    """A heading such as "Staging password" may be all that gives a lone value away."""
    is_secret = found["value"] not in without_named_secrets(f"{found['name']}: {found['value']}")
    return found[0].removesuffix(found["value"]) + REDACTED if is_secret else found[0]


def private_depth(depth: int, text: str) -> int:
    """How many `<private>` tags are open after a text, if so many were before it."""
    for tag in re.finditer(_PRIVATE_TAG, text):
        depth = min(max(depth - 1, 0) if tag[1] else depth + 1, _DEEPEST)
    return depth


def _without_private(text: str) -> str:
    kept, depth, position = [], 0, 0
    for tag in re.finditer(_PRIVATE_TAG, text):
        if not tag[1]:
            if not depth:
                kept.append(text[position : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
            position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def _without_matches(text: str, source: str) -> str:
    from llmwiki.text.patterns import UserPattern  # Slow to import, and most users have no patterns.

    pattern = UserPattern(source, ignore_case=False)
    return REDACTED.join(pattern.replace(part, REDACTED) for part in text.split(REDACTED))


def with_short_home(text: str) -> str:
    home = os.path.expanduser("~").rstrip("/\\")
    folders = re.split(r"[/\\]", home)
    if len(folders) < 2 or folders[-1] not in text:
        return text
    # Windows paths come with either slash, and with doubled backslashes inside JSON.
    path = (r"(?:/|\\\\?)" if "\\" in home else "/").join(map(re.escape, folders))
    starts_path = r"(?:(?<![\w.~/})-])|(?<=\\[nrt])|(?<=file://)|(?<=file:///)|(?<=\s-[A-Za-z]))"
    return re.sub(rf"{starts_path}{path}(?![\w-]|\.\w)", "~", text, flags=re.IGNORECASE if os.name == "nt" else 0)
