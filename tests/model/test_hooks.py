"""Holds the table of hooks against the installed frameworks: names, order, and how often each is called."""

import functools
import inspect
import re
from collections import Counter

import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from proflint.flow.library.frameworks.lightning_hooks import HOOKS as LIGHTNING
from proflint.flow.library.frameworks.transformers import HOOKS as TRANSFORMERS
from proflint.model import hooks

pytestmark = pytest.mark.filterwarnings("ignore")

EPOCHS, BATCHES, OTHER_BATCHES = 2, 3, 4
QUIET = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
PROFILER_METHODS = {"start", "stop", "describe", "summary"}
# Lightning's defaults for these run the closure that holds `training_step` and `backward`, so they are entered early.
WRAPPING_HOOKS = {"optimizer_step"}


def pattern(script, known, counts):
    """A regular expression for the calls that `script` allows, among the hooks in `known`."""
    parts = []
    for part in script:
        if isinstance(part, hooks.Each):
            if body := pattern(part.body, known, counts):
                repeats = {"sometimes": "?", "other-batch": "+"}.get(part.unit) or f"{{{counts[part.unit]}}}"
                parts.append(f"(?:{body}){repeats}")
        elif part in known:
            parts.append(f"{part} ")
    return "".join(parts)


def assert_follows(calls, script, known, **counts):
    assert re.fullmatch(pattern(script, known, counts), "".join(f"{call} " for call in calls)), calls


def with_logged_hooks(base, names, calls):
    def logged(name):
        @functools.wraps(getattr(base, name))
        def hook(*arguments, **keywords):
            if name not in WRAPPING_HOOKS:
                calls.append(name)
            result = getattr(base, name)(*arguments, **keywords)
            if name in WRAPPING_HOOKS:
                calls.append(name)
            return result

        del hook.__wrapped__  # Lightning unwraps a hook to see whether it is overridden.
        return hook

    return type("Logged", (base,), {name: logged(name) for name in names})


def on_methods(*classes):
    return {name for cls in classes for name, _ in inspect.getmembers(cls, callable) if name.startswith("on_")}


def loader(batches):
    return DataLoader(TensorDataset(torch.ones(batches, 2)))


@pytest.fixture(params=["lightning.pytorch", "pytorch_lightning"])
def pl(request):
    return pytest.importorskip(request.param)


def lightning_module(pl):
    class Net(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch, index):
            return self.layer(batch[0]).sum()

        validation_step = test_step = predict_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    return Net


def run_stage(pl, stage, model, **options):
    trainer = pl.Trainer(max_epochs=EPOCHS, accelerator="cpu", **QUIET, **options)
    if stage == "fit":
        trainer.fit(model, loader(BATCHES), loader(OTHER_BATCHES))
    else:
        getattr(trainer, stage)(model, loader(BATCHES))


def test_lightning_hook_names(pl):
    framework = LIGHTNING
    real = on_methods(pl.Callback, pl.LightningModule)
    assert {name for name in framework.names if name.startswith("on_")} == real
    owners = (pl.LightningModule, pl.profilers.Profiler)
    assert all(any(hasattr(owner, name) for owner in owners) for name in framework.names - real)
    assert not framework.removed_hooks & real
    assert {framework.start_hook, framework.step_hook, framework.stop_hook} <= on_methods(pl.Callback)


@pytest.mark.parametrize("stage", LIGHTNING.stages)
@pytest.mark.parametrize("owner", ["callback", "module"])
def test_lightning_order_and_frequency(pl, stage, owner):
    script, net, calls = LIGHTNING.stages[stage], lightning_module(pl), []
    base = pl.Callback if owner == "callback" else net
    every_hook = {name for each in LIGHTNING.stages.values() for name in hooks.hooks_in(each)}
    known = {name for name in every_hook - PROFILER_METHODS if hasattr(base, name)}
    logged = with_logged_hooks(base, known, calls)()
    if owner == "callback":
        run_stage(pl, stage, net(), callbacks=[logged])
    else:
        run_stage(pl, stage, logged)

    assert_follows(calls, script, known, epoch=EPOCHS, batch=BATCHES)
    assert set(calls) == known & set(hooks.hooks_in(script)) - {"on_save_checkpoint"}


@pytest.mark.parametrize("stage", LIGHTNING.stages)
def test_where_lightning_steps_its_own_profiler(pl, stage, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(torch.profiler.profile, "step", lambda self: calls.append(hooks.STEP))
    known = {name for name in hooks.hooks_in(LIGHTNING.stages[stage]) if re.fullmatch(r"on_\w+_batch_\w+", name)}
    known &= on_methods(pl.Callback)
    profiler = pl.profilers.PyTorchProfiler(tmp_path, "report", schedule=None)
    trainer = pl.Trainer(
        max_epochs=EPOCHS,
        accelerator="cpu",
        profiler=profiler,
        callbacks=[with_logged_hooks(pl.Callback, known, calls)()],
        **QUIET,
    )
    getattr(trainer, stage)(lightning_module(pl)(), loader(BATCHES))

    assert_follows(calls, LIGHTNING.stages[stage], {*known, hooks.STEP}, epoch=EPOCHS, batch=BATCHES)


def test_lightning_actions_per_batch(pl):
    def starts(batches):
        calls = []
        profiler = with_logged_hooks(pl.profilers.PassThroughProfiler, ["start"], calls)()
        pl.Trainer(max_epochs=1, accelerator="cpu", profiler=profiler, **QUIET).fit(
            lightning_module(pl)(), loader(batches)
        )
        return len(calls)

    assert starts(4) - starts(3) == hooks.ACTIONS_PER_BATCH


def test_transformers_hook_names():
    transformers = pytest.importorskip("transformers")
    framework = TRANSFORMERS
    assert framework.names == on_methods(transformers.TrainerCallback)
    assert {framework.start_hook, framework.step_hook, framework.stop_hook} <= framework.names


@pytest.mark.parametrize("accumulation", [1, 3])
def test_transformers_order_and_frequency(tmp_path, accumulation):
    transformers = pytest.importorskip("transformers")

    class Net(torch.nn.Linear):
        def forward(self, features, labels):
            logits = super().forward(features)
            return {"loss": (logits - labels).sum(), "logits": logits}

    def rows(count):
        return [{"features": torch.ones(2), "labels": torch.ones(1)}] * count

    calls, known = [], TRANSFORMERS.names
    arguments = transformers.TrainingArguments(
        str(tmp_path),
        use_cpu=True,
        disable_tqdm=True,
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=accumulation,
        eval_strategy="steps",
        **dict.fromkeys(["logging_steps", "eval_steps", "save_steps"], 2),
    )
    callback = with_logged_hooks(transformers.TrainerCallback, known, calls)
    trainer = transformers.Trainer(
        Net(2, 1), arguments, train_dataset=rows(BATCHES * accumulation), eval_dataset=rows(2), callbacks=[callback]
    )
    assert_follows(calls, TRANSFORMERS.stages["init"], known)

    for stage, given in (("train", ()), ("evaluate", ()), ("predict", (rows(2),))):
        calls.clear()
        getattr(trainer, stage)(*given)
        # While training, `on_log` comes whenever there is something to log, an evaluation's metrics included.
        placed = known - {"on_log"} if stage == "train" else known
        in_order = [call for call in calls if call in placed]
        assert_follows(in_order, TRANSFORMERS.stages[stage], placed, epoch=EPOCHS, batch=BATCHES)
        if stage == "train":
            assert Counter(calls)["on_substep_end"] == EPOCHS * BATCHES * (accumulation - 1)
