"""Decide whether a turn carries a storyline on, forks from one, or starts one. No I/O, and no clock."""

from collections.abc import Callable
from datetime import timedelta
from heapq import nlargest
from typing import NamedTuple

from llmwiki.storylines import cues
from llmwiki.storylines.subjects import Profiles, Subject, subject_terms, word_count

# Scores are cosines, with these added for the storyline that the conversation is in.
_MOMENTUM = 0.02
_FOLLOW_UP = 0.03
_BREVITY = 30.0  # Divided by the square of a turn's terms: a few words that match nothing are no sign of a new subject.
_AFTER_FINISHING = 0.5  # What is left of all that once a piece of work is done.
# The score that a storyline needs. Joining two subjects misleads more than splitting one, so an opening needs more.
_ENOUGH_TO_FOLLOW = 0.08
_ENOUGH_TO_OPEN = 0.14
_FAMILIARITY = 0.6
_OTHER_PROJECT = 0.5
_KINSHIP = 0.06  # A new subject that is this close to the current one forks from it.
_DOUBT = 0.03
_CANDIDATES = 4
PAUSE = timedelta(minutes=45)


class PreviousTurn(NamedTuple):
    """The turn that a prompt follows in its conversation."""

    storyline: str
    turn_id: str
    outcome: str


class Verdict(NamedTuple):
    """Append to `storyline`, or else start one, as a fork if `forks`. `rivals` is empty when the rules are sure."""

    storyline: str | None
    forks: bool = False
    rivals: tuple[str, ...] = ()


def judge(
    prompt: str,
    subject: Subject,
    project: str | None,
    lead: PreviousTurn | None,
    profiles: Profiles,
    project_of: Callable[[str], str | None],
) -> Verdict:
    prompt = cues.folded(prompt[:400].strip())
    current = lead.storyline if lead else None
    turns_away = bool(cues.CHANGE_OF_SUBJECT.search(prompt[:60]))
    follows = not turns_away and _follows_up(prompt, subject)

    scores = profiles.similarities(subject, current)
    kinship = scores.get(current or "", 0)
    for name in scores:
        if project and project_of(name) not in (project, None):
            scores[name] *= _OTHER_PROJECT
    # Ties go by name, since the order of the index depends on when it was built.
    scores = {name: scores[name] for name in nlargest(_CANDIDATES, scores, key=lambda name: (scores[name], name))}
    if not follows:
        for name in scores:
            scores[name] *= 1 + _FAMILIARITY * (profiles.familiarity(name, subject) - 0.5)
    if lead and not turns_away:
        brevity = (
            _BREVITY * (3 if follows else 1) / (1 + word_count(subject.weights)) ** 2 / (1 + word_count(subject.asked))
        )
        pull = _MOMENTUM + (_FOLLOW_UP if follows else 0) + brevity
        scores[lead.storyline] = scores.get(lead.storyline, kinship) + pull * (
            _AFTER_FINISHING if lead.outcome == "done" else 1
        )

    enough = _ENOUGH_TO_FOLLOW if follows else _ENOUGH_TO_OPEN
    ranked = sorted(scores, key=lambda name: (-scores[name], name))
    first, second = sorted([enough, *scores.values(), -1.0], reverse=True)[:2]
    rivals = tuple(ranked) if first - second < _DOUBT else ()
    if ranked and scores[ranked[0]] >= enough:
        return Verdict(ranked[0], rivals=rivals)
    forks = lead is not None and not turns_away and (follows or kinship >= _KINSHIP or bool(cues.ASIDE.search(prompt)))
    return Verdict(None, forks, rivals)


def _follows_up(prompt: str, subject: Subject) -> bool:
    """Whether a prompt leans on what went before. In "why did Caesar cross it", it has named a subject of its own."""
    if not subject.asked or cues.REPLY.match(prompt) or cues.ADDITION.search(prompt):
        return True
    if cues.PASTED_ERROR.match(prompt) or (cues.CHORE.match(prompt) and word_count(subject.asked) < 3):
        return True
    pointer = cues.POINTER.search(prompt)
    return pointer is not None and len(subject_terms(prompt[: pointer.start()])) < 2
