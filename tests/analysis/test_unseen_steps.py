"""Profilers that are stepped in ways that are easy to overlook, each beside a twin that is not stepped at all."""

import pytest

OWNER = """
from torch.profiler import profile, schedule, tensorboard_trace_handler

class Tracer:
    def __init__(self):
        plan = schedule(wait=1, warmup=1, active=2)
        self._prof = profile(schedule=plan, on_trace_ready=tensorboard_trace_handler("log"))
    def begin(self):
        self._prof.start()
    def end(self):
        self._prof.stop()
{methods}
"""
MAIN = """
import engine
from owner import Tracer
{imports}
tracer = Tracer()
tracer.begin()
for batch in engine.batches():
    engine.train(batch)
    {each_batch}
tracer.end()
"""
HEIR = "import owner\nclass Tracer(owner.Tracer):\n    def tick(self):\n        self._prof.STEP()\n"
WAYS = {
    "getattr": ("    def send(self):\n        getattr(self._prof, 'STEP')()", "tracer.send()", ""),
    "__getattr__": ("    def __getattr__(self, name):\n        return getattr(self._prof, name)", "tracer.STEP()", ""),
    "a property": ("    @property\n    def raw(self):\n        return self._prof", "tracer.raw.STEP()", ""),
    "a bound method in a list": (
        "    def hooks(self):\n        return [self._prof.STEP]",
        "for hook in tracer.hooks(): hook()",
        "",
    ),
    "a subclass in another file": ("", "tracer.tick()", "from heir import Tracer"),
    "a library's hook": ("    def on_batch(self):\n        self._prof.STEP()", "engine.notify(tracer)", ""),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("method", "rules"), [("step", []), ("get_trace_id", ["missing-step"])])
def test_only_the_twin_without_a_step_is_reported(project, way, method, rules):
    methods, each_batch, imports = WAYS[way]
    files = {"owner.py": OWNER.format(methods=methods), "main.py": MAIN.format(imports=imports, each_batch=each_batch)}
    files |= {"heir.py": HEIR} if imports else {}
    findings = project({name: text.replace("STEP", method) for name, text in files.items()})
    assert [each.rule for each in findings] == rules


def test_an_infinite_limit_is_no_internal_error(project):
    source = """
        import lightning as L, torch
        loader = torch.utils.data.DataLoader(torch.randn(80, 4))
        L.Trainer(profiler="pytorch", limit_train_batches=1e999).fit(model, loader)
    """
    assert project({"train.py": source}) == []


SHARED = """
import functools
from torch.profiler import profile, schedule, tensorboard_trace_handler

def make():
    return profile(schedule=schedule(wait=1, warmup=1, active=2), on_trace_ready=tensorboard_trace_handler("log"))
"""
KEPT = "def get():\n    global PROF\n    PROF = make()\n    return PROF\ndef tick():\n    PROF.STEP()"
CACHED = "@functools.lru_cache\ndef get():\n    return make()\ndef tick():\n    get().STEP()"


@pytest.mark.parametrize(
    ("hooks", "given", "settings"),
    [
        (CACHED, "hooks.tick", ""),
        (KEPT, "hooks", ""),
        (KEPT, "'hooks.tick'", ""),
        (KEPT, "'run.yaml'", "on_batch: hooks:tick"),
    ],
    ids=["a cached getter", "the module", "a dotted name", "a dotted name in YAML"],
)
@pytest.mark.parametrize(("method", "rules"), [("step", set()), ("get_trace_id", {"missing-step"})])
def test_a_library_may_call_a_function_that_steps_a_shared_profiler(project, hooks, given, settings, method, rules):
    main = f"import engine, hooks\nwith hooks.get():\n    engine.fit({given})"
    files = {"hooks.py": SHARED + hooks.replace("STEP", method), "main.py": main, "run.yaml": settings}
    assert {each.rule for each in project(files)} == rules
