"""The stream against `json.loads`, whatever the layout and wherever the chunks end."""

import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from proflint.runtime import json_cursor
from proflint.runtime.trace_events import EventStream
from proflint.runtime.trace_text import TraceError

# Text and keys that look like the place between two events.
WORDS = st.sampled_from(["ph", "name", "traceEvents", "X", '},{"ph":"X"}', "]}", "\\", "é→😀", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
EVENTS = st.fixed_dictionaries(
    {"ph": st.just("X"), "name": WORDS, "ts": st.floats(0, 1e15), "args": st.dictionaries(WORDS, VALUES, max_size=2)}
)


@st.composite
def documents(draw):
    members = {"before": draw(VALUES), "traceEvents": draw(st.lists(EVENTS, max_size=8)), "after": draw(VALUES)}
    members["distributedInfo"] = {"rank": draw(st.integers())}
    options = {"indent": st.sampled_from([None, 1]), "sort_keys": st.booleans(), "ensure_ascii": st.booleans()}
    return json.dumps(dict(draw(st.permutations(list(members.items())))), **draw(st.fixed_dictionaries(options)))


def streamed(text, size):
    with patch.object(json_cursor, "CHUNK", size):
        stream = EventStream(text[start : start + size] for start in range(0, len(text), size))
        return [(event.name, event.ts) for events in stream for event in events], stream.distributed_info


def damage(text, size):
    try:
        streamed(text, size)
    except TraceError as error:
        return error.damage
    return None


@settings(deadline=None)
@given(documents(), st.integers(1, 600))
def test_it_reads_what_json_loads_reads(text, size):
    loaded = json.loads(text)
    events = [(event["name"], event["ts"]) for event in loaded["traceEvents"]]
    assert streamed(text, size) == (events, loaded["distributedInfo"])


@settings(deadline=None)
@given(documents(), st.integers(1, 600), st.data())
def test_a_cut_is_called_a_cut(text, size, data):
    assert damage(text[: data.draw(st.integers(0, len(text) - 1))], size) == "cut-off"


@settings(deadline=None)
@given(documents(), st.integers(1, 600), st.sampled_from('",:{}[]\\\n0x'), st.data())
def test_it_refuses_what_json_loads_refuses(text, size, stray, data):
    place = data.draw(st.integers(0, len(text)))
    text = text[:place] + stray + text[place:]
    try:
        is_trace = "traceEvents" in json.loads(text)
    except ValueError:
        is_trace = False
    assert (damage(text, size) is None) == is_trace
