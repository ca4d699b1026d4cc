"""Read a statement as a choice: what was chosen, for which topic, and in place of what."""

import re
from typing import NamedTuple

from llmwiki.curation.rules.signs import VIA
from llmwiki.text.languages import is_function_word
from llmwiki.text.prose import any_of, lowered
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
_BREAK = rf"(?:{VIA}|for|because|since|instead|rather|and|but|so|then|now|not|after|is|are|it|will|should|decided)\b"
_PHRASE = rf"(?!{_BREAK}){_WORD}(?: (?!{_BREAK}){_WORD}){{0,4}}"
_NEW, _OLD, _TOPIC = (f"(?P<{name}>{_PHRASE})" for name in ("new", "old", "topic"))
_FOR_TOPIC = rf"(?:(?: (?:on|with|in) {_PHRASE})?(?: (?:instead of|over) {_PHRASE})? (?:for|as) {_TOPIC})?"
_MOVE = r"\b(?:switch|mov|migrat|chang|port|convert)(?:e|es|ed|ing)?"
_VERB = (
    r"(?:go(?:es)?|switch(?:es)?|(?:run|live|move|ship|come|stay)s?|(?:is|are|be|gets?) (?:now )?\w+(?:ed|lt|pt|en))"
)
_LATIN = r"[a-z0-9@][a-z0-9@./+#-]*(?: [a-z0-9][a-z0-9.+-]*)?"

# In order of certainty. Each slot is filled by the first form that has it.
_FORMS = (
    rf"\b(?:replac|swapp?)(?:e|ed|ing)?(?: out)? {_OLD}(?: and {_PHRASE})? (?:with|for) {_NEW}{_FOR_TOPIC}",
    rf"{_MOVE}(?: over| back)?(?: {_TOPIC})??(?: (?:from|off) {_OLD})?(?: over| back)? to {_NEW}",
    rf"\b(?:use|using|(?:go|going|went|stick\w*|proceed|deploy) with|go for|chose|picked|adopt(?:ing)?|prefer|back to"
    rf"|(?:settled|decided|standardi[sz]\w+|host|deploy) on|let'?s do|we take|we'?re (?:doing|on)) {_NEW}{_FOR_TOPIC}",
    rf"(?:^|[,:.] | so |decided (?:that )?){_TOPIC}(?: in [\w-]+)? (?:now |will |are going to )?"
    rf"(?:uses?|be|{_VERB} (?:{VIA}|off)) {_NEW}",
    rf"(?:^|, now )(?:the )?{_TOPIC} (?:is|are) (?:now )?(?P<new_name>{_PHRASE})",
    rf"(?:^|[,:] |\. ){_NEW} (?:is|will be) (?:now )?(?:our|the new) {_TOPIC}",
    rf"\b(?:(?:keep|store|host)(?:ing)?|to (?:run|(?:re)?write|build|deploy|put|serve)) {_TOPIC} (?:in|on|with) {_NEW}",
    rf"^{_NEW}(?: it is)? for {_TOPIC}(?:[.,]| then| because| from|$)",
    rf"(?:^|[,.] ){_NEW} (?:it is|wins|stays|now .*, replacing|over {_OLD},)(?!\w)",
    rf"\b(?:instead of|rather than|no more|(?:no longer|stop) us\w+|done with|away from|rid of|get off) {_OLD}",
    rf"\b(?:(?:wrong|my mind) about|forget|uninstalled|replacing) {_OLD}|\buse (?P<old_too>{_PHRASE}) any ?more",
    rf"(?:\b(?:(?:dropp?|ditch|scrapp?)(?:ing|ed)?|rip(?:ping)? out|leaving|removed|deleted)|(?:^|, | so )no) {_OLD}",
    rf"\b(?:prefer|chose|picked|with) {_PHRASE} over {_OLD}|, not (?P<old_too>{_PHRASE})",
    rf"(?:^|[.,;] ){_OLD}(?: and {_PHRASE})? (?:is|are|was) (?:gone|out|removed|a mistake)\b",
    rf"(?:把|从) ?(?P<old>{_LATIN}) ?(?:换成|改成|改为|迁移?到|切换?到) ?(?P<new>{_LATIN})",
    r"(?:^|[，：])(?:我们)?(?:决定|以后)?(?P<topic>(?!我们|决定|以后|不)[\u3400-\u9fff]{2,8}?)(?:我们)?(?:就|决定|还是|统一|一律|都)*"
    rf"(?:改用|换成|换回|采用|使用|(?<![不再弃])用|定|选|上|走|[迁切]移?到|[放存][在到]) ?(?P<new>{_LATIN})",
    rf"(?:不再?用|别再?用|不要再?用|弃用|放弃|去掉|代替|替代|取代) ?(?P<old>{_LATIN})"
    rf"|(?P<old_too>{_LATIN}) ?(?:不[用要]了|已?[移删][除掉])",
    rf"(?:改用|换成|采用|迁移?到|^那?就|(?<![不再弃别要])用) ?(?P<new>{_LATIN})",
)
_REFUSAL = re.compile(r"(?:\bnever|n'?t|\bnot|\bstop|\blonger)(?: ever)? $")
_DETERMINER = re.compile(
    r"(?i)^(?:(?:all|of|the|our|my|an?|every|new|using|both|two|three|four|five|own)\s+)+"
    r"|\s+(?:too|going forward|again|idea|config|container|dependency)$"
)
# A capital means nothing at the start of a sentence, and after "a" it marks a class.
_CAPITALISED = re.compile(
    r"(?:(?<=[^.!?] )(?<!\ba )|(?<=[\u3400-\u9fff，])|\b(?=[A-Z]\w*[A-Z]))(?<![`.])[A-Z][A-Za-z\d]+(?![a-zA-Z_(])"
)
# Capitals that name no product, a class in the code, or a place where things are tried out.
_COMMONPLACE = any_of(r"""
    \w+(?:day|file)|(?:api|pr|ci|ui|url|id|db)s?|readme|todo|chrome|firefox|safari|android|ios
    \w*(?:view|list|map|button|card|column|page|service|controller|provider|error|exception)
""")
_NOT_A_TOPIC = re.compile(r"(?i)(?:we|i|you|let['’]?s|always|never|good|everything|speed|simplicity)\b")


class Choice(NamedTuple):
    new: str = ""
    topic: str = ""
    old: str = ""


def choice_in(statement: str) -> Choice:
    plain = lowered(statement)
    slots: dict[str, str] = {}
    for form in _FORMS:
        if not (match := re.search(form, plain)) or _REFUSAL.search(plain[: match.start()]):
            continue
        found = {slot: statement[slice(*match.span(slot))] for slot in filter(match.group, match.groupdict())}
        if "new_name" in found and not is_named(found["new_name"]):  # "Prices are wrong" chooses nothing.
            continue
        for slot, typed in found.items():
            phrase = _DETERMINER.sub("", typed).replace("`", "")
            if not (all(map(is_function_word, words(phrase))) or (slot == "topic" and _NOT_A_TOPIC.match(phrase))):
                slots.setdefault(slot.partition("_")[0], phrase)
    return Choice(**slots)


def subject_of(choice: Choice) -> str:
    """The topic as a note's title, if it is a plain noun phrase."""
    topic = choice.topic
    is_plain = re.fullmatch(r"\w[\w-]+(?: [\w-]+){0,2}", topic) and not any(map(is_function_word, words(topic)))
    return topic[0].upper() + topic[1:] if choice.new and is_plain else ""


def left_behind(statement: str, choice: Choice, reply: str) -> str:
    """The product that the reply says it replaced, or else the only other one that a move speaks of for itself."""
    names = names_in(f"- {choice_in(reply).old}")
    if not names and is_named(choice.new) and re.search(rf"{_MOVE}\b|\bback to\b|换成|改用", lowered(statement)):
        aside = re.sub(rf"\b(?:{VIA}|for|and|our|the) \S+", "", statement)
        names = [name for name in names_in(aside) if name not in words(f"{choice.new} {choice.topic}")]
    return names[0] if len(names) == 1 else ""


def is_named(phrase: str) -> bool:
    return bool(names_in(f"- {phrase}"))


def names_in(text: str, confirmation: str = "") -> list[str]:
    """The names of products. The assistant's spelling can show that a word is one, or that it is a name in the code."""
    spelt = {name.lower() for name in _CAPITALISED.findall(confirmation)}
    spelt.update(name.lower() for name in _CAPITALISED.findall(text) if f"`{name}" not in confirmation)
    spelt = {name for name in spelt if not (is_function_word(name) or _COMMONPLACE.fullmatch(name))}
    return [word for word in words(text) if word.lower() in _TOOLS or word.lower() in spelt]
