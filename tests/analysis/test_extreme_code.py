"""Valid but extreme code is analysed to the end: the mistake after it is still found."""

import pytest

from proflint import lint_source

HEAD = "from torch.profiler import profile, schedule\nPLAN = schedule(wait=2, warmup=1, active=3, repeat=1)\n"
MISTAKE = "\nwith profile(schedule=PLAN, on_trace_ready=save) as last:\n    work()\n"


def stepped(header):
    return f"with profile(schedule=PLAN) as p:\n    {header}\n        work()\n        p.step()\nshow(p)"


PROGRAMS = {
    "elif arms": "if x == 0:\n    y = 0\n" + "".join(f"elif x == {n}:\n    y = {n}\n" for n in range(1, 1000)),
    "joined strings": "text = (" + " 'a'" * 2000 + ")",
    "added strings": "text = " + " + ".join(["'a'"] * 2000),
    "or terms": "if " + " or ".join(f"x{n}" for n in range(2000)) + ":\n    work()",
    "recursion": "def f(n):\n    return g(n) + f(n - 1)\ndef g(n):\n    return f(n)\nf(3)",
    "a diamond of calls": "def f0(p): p.step()\n"
    + "".join(f"def f{n + 1}(p):\n    f{n}(p)\n    f{n}(p)\n" for n in range(40))
    + "with profile(schedule=PLAN) as p:\n    f40(p)\nshow(p)",
    "nested loops": "with profile(schedule=PLAN) as p:\n"
    + "".join(f"{' ' * (n + 1)}for i{n} in range(3):\n" for n in range(18))
    + f"{' ' * 20}work(); p.step()\nshow(p)",
    "a huge range": stepped("for _ in range(10**12):"),
    "a range too large for len": stepped("for _ in range(10**29):"),
    "a tower of powers": stepped("for _ in range(10**10**10):"),
    "a huge list": stepped("for _ in [0] * 10**10:"),
    "a huge string": "text = 'ab' * 10**10\nshift = 1 << 10**10",
    "doubling text": "t = 'ab'\n" + "t = t + t\n" * 100,
    "doubling tuples": "t = (x, y)\n" + "t = (t, t)\n" * 100 + "work(t)",
    "squaring numbers": "n = 3\n" + "n = n * n\n" * 100,
    "a class that is its own base": "class A: pass\nfor _ in range(3):\n    class A(A): pass\nA()",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_mistake_after_it_is_found(name):
    source = HEAD + PROGRAMS[name] + MISTAKE
    assert [(each.rule, each.line) for each in lint_source(source)] == [("missing-step", source.count("\n") - 1)]


def test_a_definition_inside_a_string_is_not_code():
    source = HEAD + 'text = """\n\ndef f():\n    profile(wait=1)\n\n@other\n"""' + MISTAKE
    assert [each.rule for each in lint_source(source)] == ["missing-step"]
