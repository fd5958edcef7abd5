"""Profilers that a dotted string builds: in Hydra, in LightningCLI, and by a project's own means."""

import textwrap
from pathlib import Path

import pytest

from proflint import find_profilers

TRACING = """
    from torch.profiler import profile, schedule, tensorboard_trace_handler

    def make(wait=1):
        plan = schedule(wait=wait, warmup=1, active=3, repeat=1)
        return profile(schedule=plan, on_trace_ready=tensorboard_trace_handler("t"))
"""
PLAN = "{_target_: torch.profiler.schedule, wait: 10, warmup: 1, active: 3, repeat: 1}"
HANDLER = "{_target_: torch.profiler.tensorboard_trace_handler, dir_name: t}"
TORCH = f"{{_target_: torch.profiler.profile, schedule: {PLAN}, on_trace_ready: {HANDLER}}}"
LIGHTNING = f"{{_target_: lightning.pytorch.profilers.PyTorchProfiler, schedule: {PLAN}}}"
LIMITS = "_target_: lightning.Trainer, max_epochs: 1, limit_train_batches: 8"
MODEL = """
    import lightning as L

    class Model(L.LightningModule):
        def training_step(self, batch, index):
            return self.layer(batch)
"""
CALLBACK = """
    import lightning as L
    from tracing import make

    class Tracer(L.Callback):
        def __init__(self, wait):
            self.prof = make(wait)
        def on_train_start(self, *args):
            self.prof.start()
        def on_train_batch_end(self, *args):
            self.prof.step()
        def on_train_end(self, *args):
            self.prof.stop()
"""
HYDRA = """\
import hydra
import lightning as L
from hydra.utils import instantiate
from model import Model

@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(cfg):
{}

if __name__ == "__main__":
    main()
"""
LOOP = "with {} as prof:\n    for _ in range({}):\n        work()\n        {}\n"
OWN = """
    import importlib

    def instantiate(node, **more):
        module, _, name = node.pop("_component_").rpartition(".")
        return getattr(importlib.import_module(module), name)(**node, **more)
"""
LIBRARY = {"tracing.py": TRACING, "model.py": MODEL, "hooks.py": CALLBACK, "building.py": OWN}


def with_hydra(settings, code, **others):
    return LIBRARY | {"conf/config.yaml": settings, "main.py": HYDRA.format(textwrap.indent(code, "    "))} | others


def rules(findings):
    return [each.rule for each in findings]


@pytest.mark.parametrize(
    ("steps", "step", "expected"),
    [(20, "prof.step()", []), (4, "prof.step()", ["schedule-exceeds-loop"]), (20, "pass", ["missing-step"])],
)
@pytest.mark.parametrize(
    ("settings", "built"),
    [
        (TORCH, "instantiate(cfg.it)"),
        (TORCH, "instantiate(cfg).it"),
        (TORCH, "instantiate(config=cfg['it'], with_stack=True)"),
        (f"[{TORCH}]", "instantiate(cfg.it)[0]"),
        (TORCH[:-1] + ", _partial_: true}", "instantiate(cfg.it)(record_shapes=True)"),
        (TORCH.replace("10", "1000"), "instantiate(cfg.it, schedule={'wait': 10})"),
        ("{_target_: tracing.make, wait: 10}", "instantiate(cfg.it)"),
        ("{_target_: tracing.make, _args_: [10]}", "instantiate(cfg.it)"),
        ("{_target_: tracing.make, wait: 1000}", "instantiate(cfg.it, wait=10)"),
        ("tracing.make", "hydra.utils.get_method(cfg.it)(10)"),
    ],
)
def test_hydra_builds_a_profiler(project, settings, built, steps, step, expected):
    assert rules(project(with_hydra(f"it: {settings}", LOOP.format(built, steps, step)))) == expected


@pytest.mark.parametrize(("step", "expected"), [("prof.step()", []), ("pass", ["missing-step"])])
@pytest.mark.parametrize(
    ("setup", "built"),
    [
        ("from building import instantiate", "instantiate({'_component_': 'tracing.make'})"),
        ("from building import instantiate\ncfg = unseen()\ncfg['_component_'] = 'tracing.make'", "instantiate(cfg)"),
        ("from building import instantiate\ncfg = yaml.safe_load(open('recipe.yaml'))", "instantiate(cfg['it'])"),
        ("from hydra.utils import instantiate\ncfg = yaml.safe_load(open('torch.yaml'))", "instantiate(cfg['it'])"),
        (
            "def find(path):\n    module, name = path.rsplit('.', 1)\n"
            "    return getattr(importlib.import_module(module), name)\n"
            "cfg = yaml.safe_load(open('recipe.yaml'))",
            "find(cfg['it']['_component_'])()",
        ),
        ("import pydoc\nFACTORY = 'tracing.make'", "pydoc.locate(FACTORY)()"),
    ],
)
def test_a_project_builds_one_by_its_own_means(project, setup, built, step, expected):
    files = LIBRARY | {"recipe.yaml": "it:\n  _component_: tracing.make", "torch.yaml": f"it: {TORCH}"}
    assert (
        rules(project(files | {"main.py": f"import importlib, yaml\n{setup}\n{LOOP.format(built, 20, step)}"}))
        == expected
    )


@pytest.mark.parametrize(("step", "expected"), [("self.prof.step()", []), ("pass", ["missing-step"])])
def test_an_object_in_another_module_holds_it(project, step, expected):
    engine = f"""
        from hydra.utils import instantiate

        class Engine:
            def __init__(self, cfg):
                self.prof = instantiate(cfg.it)

            def run(self, loader):
                with self.prof:
                    for batch in loader:
                        work(batch)
                        {step}
    """
    files = with_hydra(f"it: {TORCH}", "from engine import Engine\nEngine(cfg).run(data())") | {"engine.py": engine}
    assert rules(project(files)) == expected


@pytest.mark.parametrize("named", ["main.py", "conf/config.yaml", "tracing.py"])
def test_the_verdict_does_not_depend_on_the_file_that_is_named(project, named):
    files = with_hydra("it: {_target_: tracing.make, wait: 10}", LOOP.format("instantiate(cfg.it)", 4, "prof.step()"))
    (finding,) = project(files, named)
    assert (finding.rule, Path(finding.path).name) == ("schedule-exceeds-loop", Path(named).name)


def test_a_profiler_that_goes_to_unseen_code_is_left_alone(project):
    assert project(with_hydra(f"it: {{_target_: vendor.Engine, profiler: {TORCH}}}", "instantiate(cfg.it).run()")) == []


def trainer(limit, extra):
    return f"_target_: lightning.Trainer\nmax_epochs: 1\nlimit_train_batches: {limit}\n{extra}\n"


@pytest.mark.parametrize(("limit", "expected"), [(8, ["schedule-exceeds-loop"]), (80, [])])
@pytest.mark.parametrize("extra", [f"profiler: {LIGHTNING}", "callbacks: [{_target_: hooks.Tracer, wait: 10}]"])
@pytest.mark.parametrize("is_selected", [True, False])
def test_a_trainer_has_its_limits_checked(project, is_selected, extra, limit, expected):
    files = with_hydra(
        f"defaults: [{{trainer: {'traced' if is_selected else 'plain'}}}, _self_]",
        "instantiate(cfg.trainer).fit(Model(), data())",
        **{"conf/trainer/traced.yaml": trainer(limit, extra), "conf/trainer/plain.yaml": trainer(limit, "")},
    )
    assert rules(project(files)) == expected


@pytest.mark.parametrize("option", ["traced", "plain"])
def test_limits_that_the_primary_config_raises_are_no_finding(project, option):
    files = with_hydra(
        f"defaults: [{{trainer: {option}}}, _self_]\ntrainer: {{limit_train_batches: 80}}",
        "instantiate(cfg.trainer).fit(Model(), data())",
        **{"conf/trainer/traced.yaml": trainer(8, f"profiler: {LIGHTNING}"), "conf/trainer/plain.yaml": trainer(8, "")},
    )
    assert project(files) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TORCH, []),
        ("_target_: torch.profiler.schedule\nwait: 1", []),
        ("_target_: torch.profiler.profile\n_partial_: true\nrecord_shape: true", [("invalid-argument", 3)]),
        ("_target_: torch.profiler.profile\nrecord_shape: true", [("invalid-argument", 2)]),
        ("_target_: torch.profiler.profile\nrecord_shape: true  # proflint: ignore[invalid-argument]", []),
        ("_target_: torch.profiler.profile\nactivities: [cpu, cuda]", [("invalid-argument", 2)]),
        ("_target_: torch.profiler.profile\nschedule: {wait: 1}", [("invalid-argument", 1)]),
        ("_target_: torch.profiler.schedule\nwait: 1\nwarmup: 1\nactive: 0", [("invalid-argument", 4)]),
        ("_target_: lightning.Trainer\nprofiler: " + TORCH, [("invalid-argument", 1)]),
        (
            "trainer:\n  profiler:\n    class_path: PyTorchProfiler\n    dict_kwargs: {wait: 1}",
            [("ignored-argument", 4)],
        ),
        (
            "fit:\n  trainer:\n    profiler:\n      class_path: pytorch_lightning.profilers.PyTorchProfiler\n"
            "      init_args:\n        sort_by_key: cpu_tim",
            [("invalid-argument", 6)],
        ),
        (trainer(8, f"profiler: {LIGHTNING}"), [("schedule-exceeds-loop", 1)]),
        (f"trainer: {{{LIMITS}}}\nprofiler: {LIGHTNING}", [("schedule-exceeds-loop", 1)]),
        (f"trainer: {{{LIMITS}, profiler: '${{it}}'}}\nit: {LIGHTNING}", [("schedule-exceeds-loop", 1)]),
        (f"trainer: {{{LIMITS}, profiler: {LIGHTNING}}}\nmodel: {{_target_: vendor.MayValidate}}", []),
        (TORCH.replace("wait:", "_partial_: true, wait:"), [("invalid-argument", 1)]),
        (trainer("???", f"profiler: {LIGHTNING}\nlimit_val_batches: 0"), []),
    ],
)
def test_a_file_that_no_python_names_is_checked(project, text, expected):
    findings = project({"alone.yaml": text})
    assert [(each.rule, each.line) for each in findings] == expected
    assert findings == project({}, "alone.yaml")
    assert not any(each.fix for each in findings)


@pytest.mark.parametrize(("limit", "expected"), [(8, ["schedule-exceeds-loop"]), (80, [])])
@pytest.mark.parametrize(
    "call",
    [
        "LightningCLI(Model, args=['fit', '--config', 'run.yaml'])",
        "LightningCLI(Model, parser_kwargs={'fit': {'default_config_files': ['run.yaml']}})",
        "cli = LightningCLI(Model, run=False, args=['--config=run.yaml'])\ncli.trainer.fit(cli.model)",
        "LightningCLI(Model)",
        "class Own(LightningCLI): ...\nOwn(Model)",
    ],
)
def test_lightning_cli(project, call, limit, expected):
    settings = f"""
        trainer:
          max_epochs: 1
          limit_train_batches: {limit}
          callbacks:
            - class_path: hooks.Tracer
              init_args: {{wait: 10}}
    """
    main = f"from lightning.pytorch.cli import LightningCLI\nfrom model import Model\n{call}"
    assert rules(project(LIBRARY | {"run.yaml": settings, "main.py": main})) == expected


def test_no_fix_adds_a_keyword_to_instantiate(project):
    code = "with instantiate(cfg.it) as prof:\n    work()\nprof.export_stacks('s')"
    (finding,) = project(with_hydra("it: {_target_: torch.profiler.profile}", code))
    assert (Path(finding.path).name, finding.rule, finding.fix) == ("main.py", "missing-option", None)


@pytest.mark.parametrize(
    ("text", "reason"),
    [(trainer("???", f"profiler: {LIGHTNING}"), "`limit_train_batches` is mandatory"), (TORCH + "}", "invalid YAML")],
)
def test_coverage_lists_a_profiler_that_only_yaml_declares(project, tmp_path, text, reason):
    assert project({"alone.yaml": text}) == []
    (profiler,) = find_profilers(tmp_path)
    assert Path(profiler.path).name == "alone.yaml"
    assert any(reason in each.message for each in profiler.reasons)


def test_a_stage_is_judged_through_the_helpers_of_a_template(project):
    helpers = """
        import hydra

        def task(function):
            def wrapper(cfg):
                try:
                    return function(cfg=cfg)
                finally:
                    print(cfg.get("output_dir"))
            return wrapper

        def show(cfg):
            for name in cfg:
                print(cfg[name])

        def instantiate_all(group):
            return [hydra.utils.instantiate(each) for _, each in group.items() if "_target_" in each]
    """
    main = """
        import hydra
        from helpers import instantiate_all, show, task

        @task
        def train(cfg):
            model = hydra.utils.instantiate(cfg.model)
            trainer = hydra.utils.instantiate(cfg.trainer, logger=instantiate_all(cfg.logger))
            if cfg.get("train"):
                trainer.fit(model=model, datamodule=hydra.utils.instantiate(cfg.data))

        @hydra.main(version_base="1.3", config_path="../conf", config_name="train.yaml")
        def main(cfg):
            show(cfg)
            train(cfg)
    """
    settings = """
        defaults: [_self_, {trainer: default}, {experiment: null}, {optional local: default}, {hydra: default}]
        train: true
        model: {_target_: model.Model}
        data: {_target_: vendor.Data}
        logger: {csv: {_target_: lightning.pytorch.loggers.CSVLogger, save_dir: "${hydra:runtime.output_dir}"}}
    """
    files = {"src/helpers.py": helpers, "src/train.py": main, "src/model.py": MODEL, "conf/train.yaml": settings}
    (finding,) = project(files | {"conf/trainer/default.yaml": trainer(8, f"profiler: {LIGHTNING}")})
    assert (Path(finding.path).name, finding.rule) == ("train.py", "schedule-exceeds-loop")
    assert "`trainer.limit_train_batches=8`" in finding.message
