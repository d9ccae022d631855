"""Joins the conversations of a session's runs. A run's trace may repeat any part of the history."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from reconciler.conversations.transcript import make_turn_key
from reconciler.model.conversations import Conversation, Role, Turn


def join_conversations(conversations: Sequence[Conversation]) -> Conversation:
    """Join `conversations`, oldest first. The result has the first question and the last answer."""
    return Conversation(
        turns=[turn for turns in _list_new_turns(conversations) for turn in turns],
        errors=[error for conversation in conversations for error in conversation.errors],
        input=next(filter(None, (conversation.input for conversation in conversations)), None),
        output=conversations[-1].output,
        documents=[document for conversation in conversations for document in conversation.documents],
    )


def list_earlier_turns(earlier_conversations: Iterable[Conversation], current: Conversation) -> list[Turn]:
    """Return the turns of `earlier_conversations`, oldest first, except those that `current` repeats."""
    history, _ = _split_history(current)
    repeat_counts = Counter(map(make_turn_key, history))
    earlier_turns: list[Turn] = []
    for turns in reversed(_list_new_turns(earlier_conversations)):
        remaining_turns = []
        for turn in reversed(turns):
            key = make_turn_key(turn)
            repeat_counts[key] -= 1
            if repeat_counts[key] < 0:
                remaining_turns.append(turn)
        # A history often omits tool calls, which mean nothing without their question and answer.
        is_repeated = len(remaining_turns) < len(turns) and all(turn.calls for turn in remaining_turns)
        earlier_turns += [] if is_repeated else remaining_turns
    return earlier_turns[::-1]


def _list_new_turns(conversations: Iterable[Conversation]) -> list[list[Turn]]:
    """Return the turns that each of `conversations` adds. A question that is asked again is a new turn."""
    seen_keys: set[Hashable] = set()
    new_turns = []
    for conversation in conversations:
        history, own_turns = _split_history(conversation)
        turns = [*(turn for turn in history if make_turn_key(turn) not in seen_keys), *own_turns]
        seen_keys.update(map(make_turn_key, turns))
        new_turns.append(turns)
    return new_turns


def _split_history(conversation: Conversation) -> tuple[Sequence[Turn], Sequence[Turn]]:
    """Return the turns before the run's question, and the remaining turns."""
    turns = conversation.turns
    user_indexes = [index for index, turn in enumerate(turns) if turn.role is Role.USER]
    question_indexes = [index for index in user_indexes if turns[index].text == conversation.input]
    start = (question_indexes or user_indexes or [0])[-1]
    return turns[:start], turns[start:]
