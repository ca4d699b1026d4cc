"""Read a statement as a choice: what was chosen, for which topic, and in place of what."""

import re
from typing import NamedTuple

from llmwiki.curation.rules.prose import any_of, lowered
from llmwiki.text.languages import is_function_word
from llmwiki.text.terms import words

# People type these in lower case. Other names are known by their capitals.
_LISTING = """
    postgres postgresql mysql mariadb sqlite mongo mongodb redis memcached dynamodb clickhouse duckdb elasticsearch
    kafka rabbitmq sqs nats celery rq sidekiq airflow s3 aws gcp azure heroku vercel netlify cloudflare docker
    kubernetes k8s helm terraform pulumi ansible nginx caddy traefik jenkins github gitlab npm pnpm yarn bun deno
    pip uv poetry conda webpack vite esbuild rollup eslint prettier biome ruff mypy pyright pytest unittest jest
    vitest mocha cypress playwright selenium react vue svelte angular nextjs astro redux zustand tailwind sass
    django flask fastapi rails laravel fastify sqlalchemy prisma drizzle pydantic zod axios httpx pandas polars
    pytorch tensorflow typescript javascript python rust golang kotlin java graphql grpc protobuf jwt oauth
    websockets stripe sentry datadog grafana prometheus firebase supabase auth0 flutter parquet toml yaml
"""
_TOOLS = frozenset(_LISTING.split())

_WORD = r"[\w`@][\w`@/+#'-]*(?:\.\w+)*"
_BREAK = r"(?:for|to|as|because|since|instead|rather|over|and|but|so|from|then|now|not|in|on|with|after|is|are|it)\b"
_PHRASE = rf"(?!{_BREAK}){_WORD}(?: (?!{_BREAK}){_WORD}){{0,4}}"
_NEW, _OLD, _TOPIC = (f"(?P<{name}>{_PHRASE})" for name in ("new", "old", "topic"))
_FOR_TOPIC = rf"(?:(?: (?:on|with|in) {_PHRASE})?(?: (?:instead of|over) {_PHRASE})? (?:for|as) {_TOPIC})?"
_MOVE = r"\b(?:switch|mov|migrat|chang)(?:e|es|ed|ing)?"
_LATIN = r"[a-z0-9@][a-z0-9@./+#-]*(?: [a-z0-9][a-z0-9.+-]*)?"

# In order of certainty. Each slot is filled by the first form that has it.
_FORMS = [
    re.compile(form)
    for form in (
        rf"\b(?:replac|swapp?)(?:e|ed|ing)?(?: out)? {_OLD} (?:with|for) {_NEW}{_FOR_TOPIC}",
        rf"{_MOVE}(?: over| back)?(?: {_TOPIC})??(?: (?:from|off) {_OLD})?(?: over| back)? to {_NEW}",
        rf"\b(?:drop|dropping|ditch|ditching) {_OLD} (?:in favou?r of|for) {_NEW}(?: for {_TOPIC})",
        rf"\b(?:use|using|(?:go|going|went|stick|sticking) with|(?:settled|decided|standardi[sz]\w+) on|chose|picked"
        rf"|adopt(?:ing)?|prefer|back to|let'?s do|we'?re (?:doing|on)) {_NEW}{_FOR_TOPIC}",
        rf"(?:^|[,:] ){_TOPIC}(?: in [\w-]+)? (?:now |will )?(?:uses?|runs? on|lives? in|go(?:es)? (?:in|through)"
        rf"|(?:moves?|switch(?:es)?) to|(?:is|are) (?:now )?(?:built|stored|hosted) (?:with|in|on)) {_NEW}",
        rf"\b(?:keep|store|host)(?:ing)? {_TOPIC} (?:in|on) {_NEW}",
        rf"^{_NEW}(?: it is)? for {_TOPIC}(?:[.,]| then| because| from|$)",
        rf"{_MOVE} .* to {_PHRASE} for {_TOPIC}",
        rf"^{_NEW} (?:it is|wins)\b",
        rf"\b(?:instead of|rather than|in place of|no more|no longer us\w+|stop using|done with|away from) {_OLD}",
        rf"\b(?:drop|dropping|dropped|ditch(?:ing)?|rip(?:ping)? out|scrap(?:ping)?|abandon(?:ing)?) {_OLD}",
        rf"\b(?:prefer|chose|picked|with) {_PHRASE} over {_OLD}|, not (?P<old2>{_PHRASE})",
        rf"(?:^|\. ){_OLD}(?: and {_PHRASE})? (?:is|are) (?:gone|out|removed)\b",
        rf"(?:把|从) ?(?P<old>{_LATIN}) ?(?:换成|改成|改为|迁移?到|切换?到) ?(?P<new>{_LATIN})",
        r"(?:^|[，：])(?:我们)?(?:决定|以后)?(?P<topic>(?!我们|决定|以后|不)[\u3400-\u9fff]{2,8}?)(?:我们)?(?:就|决定|还是|统一|一律|都)*"
        rf"(?:改用|换成|换回|采用|使用|(?<![不再弃])用|定|选) ?(?P<new>{_LATIN})",
        rf"(?:不再?用|别再?用|不要再?用|弃用|放弃|去掉|代替|替代|取代) ?(?P<old>{_LATIN})"
        rf"|(?P<old2>{_LATIN}) ?不[用要]了",
        rf"(?:改用|换成|采用|(?<![不再弃别要])用) ?(?P<new>{_LATIN})",
    )
]
_REFUSAL = re.compile(r"(?:\bnever|n'?t|\bnot|\bstop|\blonger)(?: ever)? $")
_DETERMINER = re.compile(
    r"(?i)^(?:(?:all|of|the|our|my|an?|every|new|using|both|two|three|four|five|own)\s+)+"
    r"|\s+(?:too|going forward|again|idea)$"
)
_NOT_A_TOPIC = any_of(r"^(?:we|i|you|let'?s|actually|always|never|good|everything|speed|simplicity|consistency)\b")


class Choice(NamedTuple):
    new: str = ""
    topic: str = ""
    old: str = ""


def choice_in(statement: str) -> Choice:
    plain = lowered(statement)
    slots: dict[str, str] = {}
    for form in _FORMS:
        if (match := form.search(plain)) and not _REFUSAL.search(plain[: match.start()]):
            for name in filter(match.group, match.groupdict()):
                phrase = _DETERMINER.sub("", statement[slice(*match.span(name))]).replace("`", "")
                if _says_something(phrase, name):
                    slots.setdefault(name.removesuffix("2"), phrase)
    return Choice(**slots)


def subject_of(choice: Choice) -> str:
    """The topic as a note's title, if it is a plain noun phrase."""
    topic = choice.topic
    if not choice.new or len(topic.split()) > 3 or not re.fullmatch(r"\w[\w -]+", topic):
        return ""
    return "" if any(map(is_function_word, words(topic))) else topic[0].upper() + topic[1:]


def is_named(phrase: str, confirmation: str = "") -> bool:
    """Whether the phrase holds a product's name. The assistant's spelling can show that a lower-case word is one."""
    for word in words(phrase):
        if word.lower() in _TOOLS or re.fullmatch(r"[A-Z][^_.]+(?:\.js|\.io)?", word):
            return True
        if word.isascii() and not is_function_word(word):
            spellings = re.findall(rf"(?<=[\w,] ){re.escape(word)}\b", confirmation, re.IGNORECASE)
            if any(spelling[0].isupper() for spelling in spellings):
                return True
    return False


def _says_something(phrase: str, slot: str) -> bool:
    if slot == "topic" and _NOT_A_TOPIC.search(lowered(phrase)):
        return False
    return not all(map(is_function_word, words(phrase)))
