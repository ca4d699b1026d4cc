"""Before the model runs: the briefing for a new conversation, and the recall for a prompt."""

from datetime import datetime

from llmwiki import limits
from llmwiki.context import briefing
from llmwiki.context.assembler import fingerprint
from llmwiki.errors import BusyError, warn
from llmwiki.events import Compaction, HostLimits, Prompt, Start
from llmwiki.index import reports
from llmwiki.index.scope import OwnerFilter, Scope
from llmwiki.index.turns import Turns
from llmwiki.model import Context, local_time
from llmwiki.retrieval.retriever import Request
from llmwiki.services import conversations, recall, scopes
from llmwiki.services.opening import OpenVault, unless_off
from llmwiki.state.store import Conversation, Injection
from llmwiki.text.languages import topic_words
from llmwiki.text.tokens import estimate
from llmwiki.vault.layout import Layout
from llmwiki.vault.projects import branch_of
from llmwiki.vault.obsidian import Obsidian

_FOLLOW_UP_WORDS = 3
_HELD_TURNS = 8
_SHOWN_PROMPT_CHARS = 2000


@unless_off(str)
def start(vault: OpenVault, event: Start, host: HostLimits) -> str:
    settings, text = vault.settings, ""
    settings.require_vault()
    if conversations.is_off(vault, event.project):
        return ""
    with vault.state.conversation(event.session) as conversation:
        conversation.ended += conversation.turns.end() if event.resumed else []
    conversations.store_waiting(vault)
    with vault.state.conversation(event.session) as conversation:
        conversations.follow_project(vault, conversation, event.project)
        if not event.resumed:
            conversation.forget_injections()
        if settings["inject.auto"] and settings["inject.mode"] == "context" and not conversation.briefed:
            text, is_whole = briefing.briefing(
                _summary(vault, scopes.of_agent(vault, conversation.project)),
                host.briefing_bytes,
                Obsidian(settings).unrecalled_chronicles(),
            )
            conversation.briefed = True
            if is_whole:
                conversation.sources += Layout.of(settings).summaries
    return text


def _summary(vault: OpenVault, scope: Scope) -> str:
    from llmwiki.vault.reading import shown_text

    projects = vault.index.turns.read(scope, Turns.projects)
    owners = OwnerFilter(scope, lambda: projects)

    def shown(path: str) -> str:
        text = vault.index.turns.read(
            scope, lambda turns: shown_text(vault.settings, path, owners.opens, turns.supports), ()
        )
        return vault.scrub.for_model(text) if scope.opens_path(path) else ""

    return briefing.summary(shown, Layout.of(vault.settings))


def compact(vault: OpenVault, event: Compaction) -> None:
    with vault.state.conversation(event.session) as conversation:
        conversation.forget_injections()


def prompt(vault: OpenVault, event: Prompt, host: HostLimits) -> Context:
    request = recall.request_for(vault, event.text, now=event.now)  # This refuses a time that cannot be converted.
    settings, now = vault.settings, (event.now or datetime.now()).astimezone()
    if not vault.is_on or conversations.is_off(vault, event.project):
        conversations.skip_turn(vault, event)
        return Context()
    follows_up = len(topic_words(request.text[: limits.PROMPT_CHARS])) <= _FOLLOW_UP_WORDS
    # This comes first, so that the turn is captured even if the recall fails.
    with vault.state.conversation(event.session) as conversation:
        text = conversations.open_turn(vault, conversation, event._replace(text=request.text))
        request = request._replace(earlier=conversation.subject if follows_up else "")
        if not follows_up or not conversation.subject:
            conversation.subject = text[: limits.PROMPT_CHARS // 10]
    settings.require_vault()
    if not settings["inject.auto"] or (settings["inject.mode"] == "pointer" and conversation.pointed):
        return Context()

    context = _recalled(vault, event, request, conversation, host)
    if event.session:
        with vault.state.conversation(event.session) as conversation:
            conversation.passages += [fingerprint(hit.text) for hit in context.hits]
            conversation.pointed |= bool(context.text) and settings["inject.mode"] == "pointer"
        items = [{"id": hit.turn_id or hit.path, "ranks": hit.ranks, "via": hit.via} for hit in context.hits]
        sources = list(dict.fromkeys(hit.path for hit in context.hits))
        given = event.session, context.tokens, text[:_SHOWN_PROMPT_CHARS], sources, context.text, context.reason
        vault.state.add_injection(Injection(local_time(now).isoformat(), *given, "prompt", conversation.project, items))
    return context


def _recalled(
    vault: OpenVault, event: Prompt, request: Request, conversation: Conversation, host: HostLimits
) -> Context:
    scope = scopes.of_agent(vault, conversation.project, request.text)
    scope = scope._replace(known=frozenset(conversation.sources), branch=branch_of(event.project))
    packing = recall.packing_for(vault, None)
    packing = packing._replace(most_bytes=host.bytes, most_tokens=host.tokens, seen=frozenset(conversation.passages))
    own_turns = [source for source in conversation.sources if not source.endswith(".md")][-_HELD_TURNS:]
    try:
        if vault.settings["inject.mode"] == "pointer":
            line = briefing.pointer(vault.index.read(scope, reports.stats, patient=False)["notes"])
            return Context(line, estimate(line), reason="inject.mode is pointer")
        return recall.unasked(vault, request, packing, scope, own_turns)
    except BusyError as error:
        warn(str(error))
        return Context(reason=str(error))
