"""Tell what a person typed from what their agent wrapped around it."""

import re

_HOSTS_OWN = (
    "system-reminder|task-notification|command-message|local-command-stdout|local-command-stderr|local-command-caveat"
    "|environment_context|user_instructions"
)
_OPENING = re.compile(f"<({_HOSTS_OWN}|command-name)>")


def typed_text(message: str) -> str:
    """Empty if the host wrote all of it. A slash command's arguments are the person's words, and stay."""
    kept, position, unclosed = [], 0, set()
    for opening in _OPENING.finditer(message):
        if opening.start() >= position and opening[1] not in unclosed:
            if (end := message.find(closing := f"</{opening[1]}>", opening.end())) < 0:
                unclosed.add(opening[1])
            else:
                kept.append(message[position : opening.start()])
                position = end + len(closing)
    return re.sub("</?command-args>", "", "".join(kept) + message[position:]).strip() if kept else message
