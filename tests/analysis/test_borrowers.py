"""`self._prof` in code that is no method of the class which holds the profiler."""

import pytest

from tests.analysis.test_unseen_steps import OWNER

TICK = "def tick(self):\n{0}    self._prof.STEP()"
BORROWERS = {
    "a patched method": TICK.format("") + "\nTracer.tick = tick",
    "a lambda": "setattr(Tracer, 'tick', lambda self: self._prof.STEP())",
    "a subclass in a function": "def extend(base):\n    class Heir(base):\n        " + TICK.format(" " * 8),
    "a mixin": "class Mix:\n    " + TICK.format("    ") + "\nBoth = type('Both', (Mix, Tracer), {})",
    "a proxy": "class Proxy(library.Base):\n    def __getattr__(self, name): ...\n    " + TICK.format("    "),
}
OWNERS = {
    "it assigns it": "class Other:\n    def __init__(self, it):\n        self._prof = it\n    ",
    "a subclass assigns it": "class Other:\n    ",
    "it is a field": "@dataclass\nclass Other:\n    _prof: object\n    ",
    "it is a property": "class Other:\n    @property\n    def _prof(self): ...\n    ",
    "a library's base may have it": "class Other(library.Base):\n    ",
}


def rules(project, other):
    imports = "import library\nfrom dataclasses import dataclass\nfrom owner import Tracer\n"
    return [each.rule for each in project({"owner.py": OWNER.format(methods=""), "other.py": imports + other})]


@pytest.mark.parametrize("way", BORROWERS)
@pytest.mark.parametrize(("method", "expected"), [("step", []), ("get_trace_id", ["missing-step"])])
def test_only_the_twin_without_a_step_is_reported(project, way, method, expected):
    assert rules(project, BORROWERS[way].replace("STEP", method)) == expected


@pytest.mark.parametrize("way", OWNERS)
def test_a_class_with_an_attribute_of_its_own_hides_nothing(project, way):
    heir = "\nclass Heir(Other):\n    def __init__(self, it):\n        self._prof = it" if "subclass" in way else ""
    other = OWNERS[way] + TICK.format("    ").replace("STEP", "step") + heir + "\nlibrary.use(Other)"
    assert rules(project, other) == ["missing-step"]
