"""Profilers that cross files."""

from pathlib import Path

import pytest

TRACING = """
    from torch.profiler import profile, schedule, tensorboard_trace_handler

    def tracer():
        return profile(schedule=schedule(wait=2, warmup=1, active=3), on_trace_ready=tensorboard_trace_handler("t"))
"""
NEVER_STEPPED = """
    {imports}

    with {tracer}():
        for batch in range(10):
            work(batch)
"""


def places(findings):
    return [(Path(each.path).name, each.rule) for each in findings]


@pytest.mark.parametrize(
    ("imports", "tracer"),
    [
        ("from pkg.tracing import tracer", "tracer"),
        ("from pkg.tracing import tracer as make", "make"),
        ("from pkg.tracing import *", "tracer"),
        ("from .tracing import tracer", "tracer"),
        ("from . import tracing", "tracing.tracer"),
        ("import pkg.tracing", "pkg.tracing.tracer"),
        ("import pkg.tracing as t", "t.tracer"),
        ("from pkg import exported", "exported"),
    ],
)
def test_one_named_file_is_followed_into_its_imports(project, imports, tracer):
    files = {
        "src/pkg/__init__.py": "from .tracing import tracer as exported",
        "src/pkg/tracing.py": TRACING,
        "src/pkg/train.py": NEVER_STEPPED.format(imports=imports, tracer=tracer),
    }
    assert places(project(files, "src/pkg/train.py")) == [("train.py", "missing-step")]


@pytest.mark.parametrize("named", [(), ("train.py",)])
@pytest.mark.parametrize(
    ("imports", "tracer"),
    [
        ("from pkg import tracer", "tracer"),
        ("from pkg import *", "tracer"),
        ("import pkg", "pkg.tracer"),
        ("from pkg import tools", "tools.tracer"),
        ("from pkg import *", "tools.tracer"),
    ],
)
@pytest.mark.parametrize("module", ["tracing", "tracer"])
def test_a_name_is_followed_through_packages_that_export_it_by_a_star(project, imports, tracer, named, module):
    files = {
        "pkg/__init__.py": "from . import tools\nfrom .tools import *",
        "pkg/tools/__init__.py": f"from .{module} import *",
        f"pkg/tools/{module}.py": TRACING,
        "train.py": NEVER_STEPPED.format(imports=imports, tracer=tracer),
    }
    assert places(project(files, *named)) == [("train.py", "missing-step")]


def test_a_cause_in_a_file_not_asked_for_is_reported_at_the_call(project):
    files = {
        "helper.py": "from torch.profiler import profile\n\ndef make():\n    return profile(record_shape=True)\n",
        "main.py": "from helper import make\n\nprof = make()\n",
    }
    (finding,) = project(files, "main.py")
    assert (Path(finding.path).name, finding.line, finding.fix) == ("main.py", 3, None)
    assert [Path(each.location.path).name for each in finding.related] == ["helper.py"]
    assert places(project(files)) == [("helper.py", "invalid-argument")]


def test_a_caller_in_another_file_overrides_a_short_default(project):
    files = {
        "tracing.py": TRACING,
        "bench.py": """
            from tracing import tracer

            def measure(work, steps=2):
                with tracer() as prof:
                    for _ in range(steps):
                        work()
                        prof.step()
        """,
    }
    assert places(project(files)) == [("bench.py", "schedule-exceeds-loop")]
    assert project(files | {"main.py": "from bench import measure\nmeasure(work, steps=6)\n"}) == []


def test_a_global_that_another_file_imports_may_be_stepped_there(project):
    files = {"tracing.py": TRACING, "state.py": "from tracing import tracer\nPROF = tracer()\nPROF.start()\nwork()\n"}
    assert places(project(files, "state.py")) == [("state.py", "missing-step")]
    assert project(files | {"hooks.py": "from state import PROF\ndef after(): PROF.step()\n"}, "state.py") == []


def test_importing_something_else_of_the_same_name_shares_nothing(project):
    files = {"tracing.py": TRACING, "train.py": "from tracing import tracer\nprof = tracer()\nprof.start()\nwork()\n"}
    other = {"cli.py": "from engine import train\nprof = None\n"}
    assert places(project(files | other, "train.py")) == [("train.py", "missing-step")]


def test_a_subclass_in_another_file_may_add_the_missing_hook(project):
    files = {
        "tracing.py": TRACING,
        "base.py": """
            import lightning
            from tracing import tracer

            class Base(lightning.Callback):
                def on_train_start(self, *_):
                    self.prof = tracer()
                    self.prof.start()

                def on_train_end(self, *_):
                    self.prof.stop()
        """,
    }
    child = "from base import Base\nclass Child(Base):\n    def on_train_batch_end(self, *_): self.prof.step()\n"
    assert places(project(files, "base.py")) == [("base.py", "missing-step")]
    assert project(files | {"child.py": child}, "base.py") == []
    assert project(files | {"child.py": child}) == []


def test_an_ignore_that_only_a_caller_needs_is_not_stale(project):
    files = {
        "score.py": """
            from torch.profiler import profile

            def score(work):
                with profile() as prof:  # proflint: ignore[nested-profiler]
                    work()
                print(prof.key_averages())
        """,
    }
    main = "import torch\nfrom score import score\nwith torch.profiler.profile() as p:\n    score(f)\nshow(p)\n"
    assert places(project(files)) == [("score.py", "unused-ignore")]
    assert project(files | {"main.py": main}) == []
    assert project(files, "score.py") == []


def test_import_cycles_end(project):
    files = {
        "tracing.py": TRACING,
        "a.py": "from b import tracer, loop\n"
        + NEVER_STEPPED.format(imports="", tracer="tracer").replace("\n    ", "\n"),
        "b.py": "from a import loop\nfrom tracing import tracer\n",
    }
    assert places(project(files)) == [("a.py", "missing-step")]


def test_an_import_that_does_not_parse_is_unseen_code(project):
    files = {
        "tracing.py": TRACING,
        "broken.py": "def run(:\n",
        "main.py": "from broken import run\nfrom tracing import tracer\nwith tracer() as prof:\n    run(prof)\n",
    }
    assert project(files, "main.py") == []


@pytest.mark.parametrize(("ending", "rules"), [("", []), ("assert prof.events()", ["wrong-thread"])])
def test_a_test_that_reads_no_profile_loses_none_to_a_thread(project, ending, rules):
    source = f"""
        import threading, torch
        def test_labels(model):
            with torch.profiler.profile() as prof:
                worker = threading.Thread(target=model, args=(1,))
                worker.start()
                worker.join()
            {ending}
    """
    assert [each.rule for each in project({"test_labels.py": source})] == rules


def test_a_package_that_imports_its_own_module_is_followed(project):
    files = {
        "kit/__init__.py": "from kit import engine",
        "kit/engine.py": "def run(prof, batches):\n    with prof:\n        for each in batches:\n            each.go()",
        "main.py": """
            import kit, torch
            plan = torch.profiler.schedule(wait=1, warmup=1, active=2)
            kit.engine.run(torch.profiler.profile(schedule=plan, on_trace_ready=save), data)
        """,
    }
    assert [each.rule for each in project(files)] == ["missing-step"]


@pytest.mark.parametrize(
    ("keeping", "rules"), [("print(size)", ["trace-overwritten"]), ("shutil.copytree('out', f'kept_{size}')", [])]
)
def test_a_trace_whose_folder_is_copied_is_not_lost(project, keeping, rules):
    source = f"""
        import shutil, torch
        for size in range(3):
            with torch.profiler.profile() as prof:
                work(size)
            prof.export_chrome_trace("out/trace.json")
            {keeping}
    """
    assert [each.rule for each in project({"main.py": source})] == rules


@pytest.mark.parametrize(("choices", "rules"), [("'torch', 'none'", ["absent-profiler"]), ("'torch'", [])])
def test_an_option_with_one_choice_guards_nothing(project, choices, rules):
    source = f"""
        import argparse, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--tool", choices=[{choices}], default="torch")
        if parser.parse_args().tool == "torch":
            prof = torch.profiler.profile(on_trace_ready=save)
        with prof:
            work()
    """
    assert [each.rule for each in project({"main.py": source})] == rules


@pytest.mark.parametrize(("name", "severity"), [("ProfilerActivityConfig", "warning"), ("ProfilerActivities", "error")])
def test_a_known_name_with_a_word_added_may_be_a_new_one(project, name, severity):
    source = f"import torch\ntorch.profiler.profile(activities=[torch.profiler.{name}], on_trace_ready=save).step"
    assert [each.severity for each in project({"main.py": source}) if each.rule == "invalid-argument"] == [severity]


SINGLETON = """
    from torch.profiler import profile, tensorboard_trace_handler
    _PROFILER = None

    def set_up():
        global _PROFILER
        _PROFILER = profile(on_trace_ready=tensorboard_trace_handler("log"))

    def begin():
        _PROFILER.start()

    def end():
        _PROFILER.stop()
"""


@pytest.mark.parametrize(
    ("imports", "prefix"), [("import tracing", "tracing."), ("from tracing import begin, end, set_up", "")]
)
def test_a_helper_reaches_the_singleton_of_another_module(project, imports, prefix):
    script = f"{imports}\ndef finish():\n    {prefix}end()\n{prefix}set_up()\n{prefix}begin()\nwork()\nfinish()\n"
    assert project({"tracing.py": SINGLETON, "main.py": script}) == []
    assert places(project({"tracing.py": SINGLETON, "main.py": script + "finish()\n"})) == [
        ("tracing.py", "stopped-twice")
    ]


def test_a_global_profiler_is_judged_in_the_script_that_drives_it_through_functions(project):
    shared = """
        from torch.profiler import profile, schedule
        ACTIVE = profile(schedule=schedule(wait=2, warmup=1, active=2), on_trace_ready=print)
        def begin():
            ACTIVE.start()
        def end():
            ACTIVE.stop()
    """
    main = "import shared\nshared.begin()\nfor batch in range(9):\n    work()\nshared.end()\n"
    assert [each.rule for each in project({"shared.py": shared, "main.py": main})] == ["missing-step"]


def test_no_fix_is_safe_that_may_let_the_program_get_as_far_as_another_error(project):
    main = """
        from torch.profiler import profile
        with profile() as prof:
            work()
            print(prof.key_averages().table(sort_by="cpu_time_totl"))
    """
    early, _ = project({"main.py": main})
    assert (early.rule, early.fix.safe) == ("read-too-early", False)


@pytest.mark.parametrize(
    "folder",
    [
        "str(Path(__file__).resolve().parents[1] / 'vendor')",
        "Path(__file__).parent.joinpath('..', 'vendor').as_posix()",
        "os.path.join(os.path.dirname(os.path.abspath(os.path.join(__file__, '..'))), 'vendor')",
        "f'{os.path.dirname(__file__)}/../vendor'",
        "os.getcwd() + '/vendor'",
    ],
)
def test_a_folder_on_the_search_path_is_followed(project, folder):
    main = f"""
        import os, sys
        from pathlib import Path
        from torch.profiler import profile, schedule
        sys.path.insert(0, {folder})
        from sizes import STEPS
        with profile(schedule=schedule(wait=5, warmup=1, active=2, repeat=1), on_trace_ready=print) as prof:
            for batch in range(STEPS):
                model(batch)
                prof.step()
    """
    findings = project({"scripts/main.py": main, "vendor/sizes.py": "STEPS = 2"})
    assert [finding.rule for finding in findings] == ["schedule-exceeds-loop"]


@pytest.mark.parametrize(
    ("before", "after", "name", "expected"),
    [
        ("from tracing import PROF", "", "PROF", ["missing-step"]),
        ("", "from tracing import PROF", "PROF", []),
        ("", "", "tracing.PROF", []),
    ],
)
def test_an_imported_name_keeps_the_value_that_it_had(project, before, after, name, expected):
    tracing = """
        from torch.profiler import profile, schedule
        PROF = None
        def start():
            global PROF
            PROF = profile(schedule=schedule(wait=1, warmup=1, active=3, repeat=1), on_trace_ready=print)
            PROF.start()
        def stop():
            PROF.stop()
    """
    main = f"""
        import tracing
        {before}
        tracing.start()
        {after}
        for batch in range(10):
            model(batch)
            if {name} is not None:
                {name}.step()
        tracing.stop()
    """
    assert [finding.rule for finding in project({"main.py": main, "tracing.py": tracing})] == expected


@pytest.mark.parametrize(("steps", "expected"), [(100, ["unbounded-capture"]), (2, [])])
def test_the_iterations_of_a_helper_count_towards_a_capture(project, steps, expected):
    main = """
        import torch
        from loops import train_epoch
        with torch.profiler.profile(on_trace_ready=print):
            for epoch in range(20):
                train_epoch()
    """
    loops = f"def train_epoch():\n    for batch in range({steps}):\n        model(batch).backward()\n"
    assert [finding.rule for finding in project({"main.py": main, "loops.py": loops})] == expected


@pytest.mark.parametrize(("default", "given", "expected"), [(100, 5, ["schedule-exceeds-loop"]), (5, 100, [])])
def test_a_default_of_the_class_gives_way_to_setattr(project, default, given, expected):
    main = f"""
        from torch.profiler import profile, schedule
        class Config:
            steps = {default}
            def change(self, name, value):
                setattr(self, name, value)
        config = Config()
        config.change("steps", {given})
        with profile(schedule=schedule(wait=10, warmup=1, active=3, repeat=1), on_trace_ready=print) as prof:
            for batch in range(config.steps):
                model(batch)
                prof.step()
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected


@pytest.mark.parametrize(("active", "expected"), [("count - 2", []), ("size()", ["last-cycle-only"])])
def test_a_window_may_be_cut_to_the_length_of_its_loop(project, active, expected):
    main = f"""
        from torch.profiler import profile, schedule
        count = size()
        with profile(schedule=schedule(wait=0, warmup=2, active={active})) as prof:
            for batch in range(count):
                model(batch)
                if batch:
                    prof.step()
        prof.export_chrome_trace("trace.json")
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected


@pytest.mark.parametrize(("start", "expected"), [("pass", ["never-started"]), ("prof.start()", [])])
def test_a_cleanup_that_only_an_exception_reaches_is_checked(project, start, expected):
    main = f"""
        import itertools, torch
        prof = torch.profiler.profile(on_trace_ready=print)
        {start}
        try:
            try:
                for batch in itertools.count():
                    model(batch)
                    if is_late():
                        raise TimeoutError
            finally:
                prof.stop()
        except TimeoutError:
            pass
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected


@pytest.mark.parametrize(
    ("order", "expected"), [("prof.stop(); infer()", ["never-started"]), ("infer(); prof.stop()", [])]
)
def test_the_work_that_a_stop_comes_before_may_be_in_a_helper(project, order, expected):
    main = f"""
        import torch
        def infer():
            for batch in range(2):
                model(batch)
        prof = torch.profiler.profile()
        prof.start()
        {order}
        prof.export_chrome_trace("trace.json")
    """
    assert [finding.rule for finding in project({"main.py": main})] == expected
