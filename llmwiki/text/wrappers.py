"""Tell what a person typed, and what a model said, from what their host put around it or in its place."""

import re

IMAGE = "[image]"

_CONTEXT = (
    "system-reminder|command-message|local-command-\\w+|bash-stdout|bash-stderr|ide_\\w+|environment_context"
    "|user_instructions|turn_aborted|hook_context|session_context|attached_files|additional_data|user-prompt-submit-hook"
)
_SENT_BY_OTHERS = (
    r"task-notification|subagent_notification|[\w-]*(?:teammate|agent|session|channel)-message|scheduled-task"
)
# The person's own words stand in these, after the mark that they typed before them.
_TYPED = {"command-name": "/", "command-args": " ", "bash-input": "!", "user_query": ""}
_OPENING = rf"<({_CONTEXT}|{_SENT_BY_OTHERS}|{'|'.join(_TYPED)})(?: [^<>\n]{{0,500}})?>"
_NOT_TYPED = (
    rf"(?:[^\n]{{0,120}}(?:session|agent|teammate)[^\n]{{0,60}}:\n+)?<(?:{_SENT_BY_OTHERS})[ >]|\[SYSTEM NOTIFICATION"
)
_AFTER_IDE_CONTEXT = "## My request for Codex:"
_NOTICE = r"""(?ix)
    (?: API\ Error | Request\ timed\ out | Prompt\ is\ too\ long | Invalid\ API\ key | Credit\ balance\ is\ too\ low
      | (?:[\w-]+\ ){0,3}limit\ reached | You['’](?:ve\ (?:hit|reached)\ your|re\ out\ of)\ [\w\ -]{0,30}(?:limit|usage)
      | stream\ (?:error|disconnected\ before\ completion) | No\ response\ requested
    ) (?: \ ?[:·∙|(] | \.?$ | \.\ (?:Upgrade|Try|Visit|To\ get) )"""
_LONGEST_NOTICE = 1000


def typed_text(message: str) -> str:
    """Empty if the host, or another agent, wrote all of it."""
    if message.startswith("# ") and f"\n{_AFTER_IDE_CONTEXT}" in message:
        message = message.rpartition(f"\n{_AFTER_IDE_CONTEXT}")[2].strip()
    if "<" not in message and not message.startswith("["):
        return message
    if re.match(_NOT_TYPED, message.lstrip()):
        return ""
    kept, position, unclosed = [], 0, set()
    for opening in re.finditer(_OPENING, message):
        if opening.start() < position or (tag := opening[1]) in unclosed or message.endswith("`", 0, opening.start()):
            continue
        if (end := message.find(closing := f"</{tag}>", opening.end())) < 0:
            unclosed.add(tag)
            continue
        before, inner = message[position : opening.start()], message[opening.end() : end].strip()
        kept.append("" if tag in _TYPED and before.isspace() else before)
        if tag in _TYPED:
            kept.append(inner if tag == "command-name" and inner.startswith("/") else _TYPED[tag] + inner)
        position = end + len(closing)
    return ("".join(kept) + message[position:]).strip() if kept else message


def is_host_notice(answer: str) -> bool:
    """Whether all that stands in an answer's place is the host's word that the model failed, or is over its limit."""
    text = answer.strip()
    return len(text) < _LONGEST_NOTICE and "\n\n" not in text and bool(re.match(_NOTICE, text))
