import itertools
from types import SimpleNamespace

import pytest

from proflint.flow.domain.conditions import Atom, Origin, both, negate
from proflint.flow.domain.limits import MOST_ALTERNATIVES
from proflint.flow.domain.values import Choice, Const, Unknown, alternatives
from proflint.flow.interpreter import control
from proflint.flow.interpreter.machine import Machine, PathEnds
from proflint.flow.replay.state import State, Status
from proflint.model.count import Count

A, B = Atom("a"), Atom("b")


@pytest.fixture
def m():
    return Machine(SimpleNamespace(library=None), set(), SimpleNamespace(file="a.py"), None)


def setting(m, cells, value):
    return lambda: m.store.write(cells, "x", Const(value))


def test_two_sides_give_a_choice_that_the_same_guard_takes_apart(m):
    cells = m.store.allocate()
    control.branch(m, A, setting(m, cells, 1), setting(m, cells, 2))
    assert isinstance(cells.values["x"], Choice)
    assert control.explore(m, lambda: m.narrow(cells.values["x"]), A).value.value == 1
    assert control.explore(m, lambda: m.narrow(cells.values["x"]), negate(A)).value.value == 2
    assert isinstance(control.explore(m, lambda: m.narrow(cells.values["x"]), B).value, Choice)


def test_equal_sides_give_no_choice(m):
    cells = m.store.allocate()
    control.branch(m, A, setting(m, cells, 1), setting(m, cells, 1))
    assert cells.values["x"].value == 1


def test_a_side_that_ends_leaves_the_other_and_its_facts(m):
    def ends():
        setting(m, cells, 1)()
        raise PathEnds

    cells = m.store.allocate()
    control.branch(m, A, ends, setting(m, cells, 2))
    assert (cells.values["x"].value, m.decide(A)) == (2, False)


def test_a_fact_outlives_a_branch_only_if_both_sides_have_it(m):
    control.branch(m, A, lambda: m.assume(B), lambda: None)
    assert (m.decide(A), m.decide(B)) == (A, B)
    control.branch(m, A, lambda: m.assume(B), lambda: m.assume(B))
    assert (m.decide(A), m.decide(B)) == (A, True)


def test_too_many_alternatives_widen_to_unknown(m):
    value = Const(0)
    for number in range(1, MOST_ALTERNATIVES + 1):
        value = control.choose(m, Atom(number), Const(number), value)
    assert [type(each) for each in alternatives(value)] == [Unknown]


def test_a_join_of_unknowns_keeps_what_both_and_the_guard_depend_on(m):
    unseen = frozenset({Origin.UNSEEN})
    joined = control.choose(m, Atom("r", frozenset({Origin.RANK})), Unknown(unseen), Unknown(unseen | {Origin.FILES}))
    assert joined.taint == {Origin.UNSEEN, Origin.FILES, Origin.RANK}


def test_one_of_two_exclusive_flags_rules_out_the_other(m):
    m.assume(both(A, B), False)
    assert m.decide(B) is B
    m.assume(A)
    assert m.decide(B) is False


STATES = [
    State(status, steps, is_lost)
    for status in Status
    for steps in (Count(0, 0), Count(2, 5), Count(3, None))
    for is_lost in (False, True)
]


def test_the_join_of_states_is_a_lattice_with_the_unbuilt_profiler_at_its_bottom():
    for first, second, third in itertools.product(STATES, repeat=3):
        assert first.join(second) == second.join(first)
        assert first.join(second).join(third) == first.join(second.join(third))
        assert first.join(second).join(second) == first.join(second)
    assert all(each.join(State()) == each == State().join(each) for each in STATES)
