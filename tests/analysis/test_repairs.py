"""The edits that each finding offers."""

import textwrap

import pytest

from proflint import lint_source
from proflint.source.document import Document

HEAD = """\
import torch
from torch.profiler import profile, schedule
OPTIONS = dict(schedule=schedule(wait=1, warmup=1, active=2, repeat=1), on_trace_ready=print)
"""


def fix_of(body):
    (finding,) = lint_source(HEAD + textwrap.dedent(body))
    return finding.fix


def applied(text):
    (finding,) = lint_source(text)
    document = Document.from_text(text, "program.py")
    for edit in sorted(finding.fix.edits, key=lambda each: document.offsets(each.location), reverse=True):
        start, end = document.offsets(edit.location)
        text = text[:start] + edit.text + text[end:]
    return text, finding.fix.safe


SAFE = {
    "step added, with a name": (
        "with profile(**OPTIONS):\n\tfor b in data:\n\t\twork(b)  # why\n",
        "with profile(**OPTIONS) as prof:\n\tfor b in data:\n\t\twork(b)  # why\n\t\tprof.step()\n",
    ),
    "step added, with a name that is free": (
        "prof = 1\nwith profile(**OPTIONS):\n    for b in data:\n        work(b)\n",
        "prof = 1\nwith profile(**OPTIONS) as profiler:\n    for b in data:\n        work(b)\n"
        "        profiler.step()\n",
    ),
    "step added to the batch loop": (
        "p = profile(**OPTIONS)\np.start()\nfor e in epochs:\n    for b in data:\n        b.backward()\n"
        "        o.step()\n    log()\np.stop()\n",
        "p = profile(**OPTIONS)\np.start()\nfor e in epochs:\n    for b in data:\n        b.backward()\n"
        "        o.step()\n        p.step()\n    log()\np.stop()\n",
    ),
    "step called": (
        "with profile(**OPTIONS) as p:\n    for b in data:\n        work(b)\n        p.step\n",
        "with profile(**OPTIONS) as p:\n    for b in data:\n        work(b)\n        p.step()\n",
    ),
    "step moved from after the loop": (
        "with profile(**OPTIONS) as p:\n    for b in data:\n        work(b)\n    p.step()  # tick\n",
        "with profile(**OPTIONS) as p:\n    for b in data:\n        work(b)\n        p.step()  # tick\n",
    ),
    "step moved from before the loop": (
        "with profile(**OPTIONS) as p:\n    p.step()\n    for b in data:\n        work(b)\n",
        "with profile(**OPTIONS) as p:\n    for b in data:\n        work(b)\n        p.step()\n",
    ),
    "option added on its own line": (
        "with profile(\n    with_stack=False,\n) as p:\n    work()\np.key_averages(group_by_input_shape=True)\n",
        "with profile(\n    with_stack=False,\n    record_shapes=True,\n) as p:\n    work()\n"
        "p.key_averages(group_by_input_shape=True)\n",
    ),
    "read moved out of the block": (
        "with profile() as p:\n    work()\n    print(\n        p.key_averages()\n    )\n",
        "with profile() as p:\n    work()\nprint(\n    p.key_averages()\n)\n",
    ),
    "path wrapped": (
        "import pathlib\nwith profile() as p:\n    work()\np.export_chrome_trace((pathlib.Path('a') / 'b'))\n",
        "import pathlib\nwith profile() as p:\n    work()\np.export_chrome_trace(str((pathlib.Path('a') / 'b')))\n",
    ),
}
UNSAFE = {
    "start added": (
        "p = profile()  # mine\nwork()\np.stop()\nshow(p)\n",
        "p = profile()  # mine\np.start()\nwork()\np.stop()\nshow(p)\n",
    ),
    "a continue may skip the step": (
        "with profile(**OPTIONS) as p:\n    for b in data:\n        if work(b):\n            continue\n        log()\n",
        "with profile(**OPTIONS) as p:\n    for b in data:\n        if work(b):\n            continue\n        log()\n"
        "        p.step()\n",
    ),
    "the target moves to the profiler": (
        "with profile() and torch.no_grad() as p:\n    work()\nshow(p)\n",
        "with profile() as p, torch.no_grad():\n    work()\nshow(p)\n",
    ),
    "work leaves the block with the read": (
        "with profile() as p:\n    work()\n    p.events()\n    more()\n",
        "with profile() as p:\n    work()\np.events()\nmore()\n",
    ),
}
ABSENT = {
    "two loops": "with profile(**OPTIONS):\n    for b in data:\n        work(b)\n    for b in more:\n        work(b)\n",
    "a loop that ends in continue": "with profile(**OPTIONS):\n    for b in data:\n        work(b)\n        continue\n",
    "a loop on one line": "with profile(**OPTIONS):\n    for b in data: work(b)\n",
    "a loop in another function": (
        "def run():\n    for b in data:\n        work(b)\nwith profile(**OPTIONS):\n    run()\n"
    ),
    "a manager that may be a stand-in": (
        "import contextlib\nwith profile(**OPTIONS) if on else contextlib.nullcontext():\n    for b in data:\n"
        "        work(b)\n"
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_the_edit_is_exact_and_mends_the_finding(name, newline):
    before, after = ((HEAD + body).replace("\n", newline) for body in (SAFE | UNSAFE)[name])
    assert applied(before) == (after, name in SAFE)
    assert lint_source(after) == []


@pytest.mark.parametrize("name", ABSENT)
def test_no_edit_is_offered_without_one_sensible_place(name):
    assert fix_of(ABSENT[name]) is None


LOOP = "    for b in data:\n        work(b)\n"
METHOD = (
    "class T:\n    def __init__(self, on):\n        self.p = {built}\n{other}"
    "    def fit(self):\n        self.p.start()\n        for b in data:\n            work(b)\n        self.p.stop()\n"
    "T(True).fit()\n"
)
MAY_DO_HARM = {
    "a loop variable takes the name": f"with profile(**OPTIONS) as p:\n{LOOP}        for p in b:\n            use(p)\n",
    "the name is assigned on one path": f"with profile(**OPTIONS) as p:\n{LOOP}        if b:\n            p = b\n",
    "the name is deleted": f"with profile(**OPTIONS) as p:\n    del p\n{LOOP}",
    "a helper assigns the global": (
        f"def reset():\n    global p\n    p = None\nwith profile(**OPTIONS) as p:\n{LOOP}        reset()\n"
    ),
    "another caller may pass a stand-in": (
        "def run(manager):\n  with manager as p:\n" + LOOP + "run(profile(**OPTIONS))\n"
    ),
    "a constant switches to a stand-in": (
        "ON = True\np = profile(**OPTIONS) if ON else Dummy()\np.start()\nfor b in data:\n    work(b)\np.stop()\n"
    ),
    "an argument switches to a stand-in": METHOD.format(built="profile(**OPTIONS) if on else Dummy()", other=""),
    "another method puts a stand-in there": METHOD.format(
        built="profile(**OPTIONS)", other="    def disable(self):\n        self.p = Dummy()\n"
    ),
    "a subclass may build a stand-in": METHOD.format(built="profile(**OPTIONS)", other="") + "class U(T): pass\n",
    "a failed import leaves a stand-in": (
        "try:\n    from torch.profiler import profile\nexcept ImportError:\n    profile = Dummy\n"
        f"with profile(**OPTIONS) as p:\n{LOOP}"
    ),
    "the start would enclose another profiler": (
        "p = profile(on_trace_ready=save)\nwith profile() as q:\n    work()\nshow(q)\nwork()\np.stop()\n"
    ),
    "the steps would be too few": "with profile(**OPTIONS) as p:\n    for b in range(2):\n        work(b)\n",
    "the block does more than profile": (
        "import contextlib\n@contextlib.contextmanager\ndef traced():\n    with profile() as p, lock:\n"
        "        yield p\nwith traced() as p:\n    work()\n    p.events()\n"
    ),
    "str is not the builtin": (
        "import pathlib\nstr = 1\nwith profile() as p:\n    work()\np.export_chrome_trace(pathlib.Path('a'))\n"
    ),
}


@pytest.mark.parametrize("name", MAY_DO_HARM)
def test_a_fix_that_may_do_harm_is_not_safe(name):
    fix = fix_of(MAY_DO_HARM[name])
    assert fix is None or not fix.safe


def test_a_fix_through_an_attribute_that_nothing_else_assigns_is_safe():
    assert fix_of(METHOD.format(built="profile(**OPTIONS)", other="")).safe


@pytest.mark.parametrize("string", ['"a \\\n    b"', '"""a\n    b"""', 'f"""{1}\n    b"""'])
def test_a_string_in_a_moved_line_stays_as_it_is(string):
    before = f"{HEAD}with profile() as p:\n    work()\n    print({string}, p.events())\n"
    assert applied(before) == (before.replace("    print(", "print("), True)


FACTORY = """
class Trainer:
    def make(self):
        return profile(**OPTIONS)

    def fit(self):
        with self.make() as prof:
            for batch in loader:
                model(batch).backward()
"""


@pytest.mark.parametrize(
    ("other", "is_safe"),
    [
        ("class Other(Trainer):\n    def report(self): ...", True),
        ("class Other(Trainer):\n    def make(self):\n        return nullcontext()", False),
        ("Trainer.make = lambda self: nullcontext()", False),
    ],
)
def test_a_step_is_safe_only_if_no_other_file_replaces_the_factory(project, other, is_safe):
    (finding,) = project({"train.py": HEAD + FACTORY, "other.py": f"from train import Trainer\n{other}"})
    assert finding.fix.safe is is_safe


@pytest.mark.parametrize(("last", "is_safe"), [("pass", True), ("sys.exit(0)", False), ("print(late)", False)])
def test_a_step_is_not_safe_if_the_handler_ends_the_program(last, is_safe):
    fix = fix_of(f"""
        import sys
        def done(prof):
            prof.export_chrome_trace("trace.json")
            {last}
        with profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1), on_trace_ready=done) as prof:
            for batch in range(10):
                model(batch)
        late = "out"
        """)
    assert fix.safe is is_safe


@pytest.mark.parametrize(
    ("handler", "in_loop", "after", "is_safe"),
    [
        ("prof.export_chrome_trace(f'{prof.step_num}.json')", "pass", "pass", True),
        ("os.makedirs('out', exist_ok=True); logging.info(prof.key_averages().table())", "pass", "pass", True),
        ("prof.export_chrome_trace(os.path.join('out', f'{time.time()}.json'))", "pass", "pass", True),
        ("prof.export_chrome_trace(f'{random.random()}.json')", "pass", "pass", False),
        ("os.mkdir('out')", "pass", "pass", False),
        ("open('reports/table.txt', 'w').write(prof.key_averages().table())", "pass", "pass", False),
        ("torch.distributed.barrier()", "pass", "pass", False),
        ("state['done'] = True", "pass", "pass", False),
        ("print(loss)", "pass", "loss = 0", False),
        ("print(state['mean'])", "pass", "state['mean'] = 1", False),
        ("print(f'{state:.3f}')", "pass", "state = 1", False),
        ("print(best)", "if batch == 7: best = 1", "pass", False),
        ("print(state['done'])", "pass", "pass", True),
        ("prof.export_chrome_trace('traces/first.json.gz')", "pass", "pass", False),
        ("print(prof)", "print(prof.step_num)", "pass", False),
        ("print({row.key: row for row in prof.key_averages()}['eval'])", "pass", "pass", False),
    ],
)
def test_a_step_is_safe_only_if_the_program_does_not_act_on_the_profiler(handler, in_loop, after, is_safe):
    fix = fix_of(f"""
        import logging, os, random, time
        state = dict(done=False)
        def ready(prof):
            {handler}
        with profile(schedule=schedule(wait=0, warmup=0, active=3, repeat=1), on_trace_ready=ready) as prof:
            for batch in range(10):
                model(batch)
                {in_loop}
            {after}
        """)
    assert fix.safe is is_safe


def test_a_step_is_not_safe_if_the_handler_is_out_of_sight():
    options = "schedule=schedule(wait=1, warmup=1, active=2, repeat=1), on_trace_ready=library.upload"
    assert not fix_of(f"import library\nwith profile({options}) as p:\n{LOOP}").safe


@pytest.mark.parametrize(
    ("last", "other", "is_safe"),
    [
        ("pass", "", True),
        ("save(locals())", "", False),
        ("pass", "train.profile = lambda **options: nothing()", False),
        ("pass", "import torch\ntorch.profiler.profile = nothing", False),
    ],
)
def test_a_step_is_not_safe_if_its_name_is_seen_or_its_constructor_replaced(project, last, other, is_safe):
    body = f"def fit():\n    with profile(**OPTIONS):\n        for batch in range(9):\n            work()\n    {last}\n"
    (finding,) = project({"train.py": HEAD + body, "main.py": f"import train\n{other}"})
    assert finding.fix.safe is is_safe


@pytest.mark.parametrize(
    ("line", "is_safe"),
    [
        ("monkeypatch.setattr(train, 'profile', nullcontext)", False),
        ("mock.patch('train.profile', nullcontext).start()", False),
        ("train.profile = nullcontext", False),
        ("monkeypatch.setattr(train, 'work', print)", True),
    ],
)
def test_a_step_is_not_safe_if_a_test_replaces_the_constructor(project, line, is_safe):
    body = "def fit():\n    with profile(**OPTIONS) as prof:\n        for batch in range(9):\n            work()\n"
    test = f"import train\ndef test_fit(monkeypatch):\n    {line}\n    train.fit()\n"
    (finding,) = project({"train.py": HEAD + body, "test_train.py": test})
    assert finding.fix.safe is is_safe


@pytest.mark.parametrize(("call", "is_safe"), [("run(0)", True), ("torch.multiprocessing.spawn(run)", False)])
def test_a_step_is_not_safe_if_a_spawned_handler_may_lack_a_global(call, is_safe):
    fix = fix_of(f"""
        def run(rank):
            plan = schedule(wait=1, warmup=1, active=2, repeat=1)
            with profile(schedule=plan, on_trace_ready=lambda prof: prof.export_chrome_trace(NAME)) as prof:
                for batch in range(10):
                    model(batch)
        if __name__ == "__main__":
            NAME = "trace.json"
            {call}
        """)
    assert fix.safe is is_safe
