"""Holds proflint's data about the libraries against the installed ones, so that a new release shows up here."""

import inspect
import re
import warnings

import pytest
import torch
from torch.autograd import profiler as autograd_profiler
from torch.autograd.profiler_util import EventList

from proflint.model import signatures as data

TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])

CALLABLES = {
    "profile": (data.PROFILE, torch.profiler.profile),
    "schedule": (data.SCHEDULE, torch.profiler.schedule),
    "tensorboard_trace_handler": (data.TENSORBOARD_TRACE_HANDLER, torch.profiler.tensorboard_trace_handler),
    "autograd": (data.AUTOGRAD_PROFILE, autograd_profiler.profile),
    "emit_nvtx": (data.EMIT_NVTX, autograd_profiler.emit_nvtx),
    "emit_itt": (data.EMIT_ITT, autograd_profiler.emit_itt),
    "record_function": (data.RECORD_FUNCTION, autograd_profiler.record_function.__init__),
    "table": (data.TABLE, EventList.table),
    **{
        f"profile.{name}": (signature, getattr(torch.profiler.profile, name))
        for name, signature in data.PROFILE_METHODS.items()
    },
    **{
        f"autograd.{name}": (signature, getattr(autograd_profiler.profile, name))
        for name, signature in data.AUTOGRAD_PROFILE_METHODS.items()
    },
}


def assert_same(signature, real):
    parameters = [
        parameter
        for parameter in inspect.signature(real).parameters.values()
        if parameter.name != "self" and parameter.kind is not parameter.VAR_KEYWORD
    ]
    names = data.names_in(signature.parameters, TORCH)
    assert names == [parameter.name for parameter in parameters]
    assert [name for name in signature.positional_names if name in names] == [
        parameter.name for parameter in parameters if parameter.kind is not parameter.KEYWORD_ONLY
    ]
    assert signature.required_names == [p.name for p in parameters if p.default is p.empty]


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def record(**options):
    with torch.profiler.profile(**options) as prof:
        for size in (4, 64, 16):
            (torch.ones(size, size) @ torch.ones(size, size)).relu()
    return prof


def test_the_installed_torch_is_a_known_one():
    assert data.is_known_torch(TORCH)
    assert not data.is_known_torch(None)
    assert not data.is_known_torch((data.NEWEST_TORCH[0], data.NEWEST_TORCH[1] + 1))


def test_a_lifetime_holds_its_first_release_and_not_the_one_that_removed_it():
    lifetime = data.Lifetime(added=(2, 1), removed=(2, 5))
    assert [minor for minor in range(12) if lifetime.exists_in((2, minor))] == [1, 2, 3, 4]


@pytest.mark.parametrize("name", CALLABLES)
def test_torch_signatures(name):
    assert_same(*CALLABLES[name])


def test_members_of_both_profilers():
    assert set(data.names_in(data.PROFILE_MEMBERS, TORCH)) == public(torch.profiler.profile())
    assert set(data.names_in(data.AUTOGRAD_PROFILE_MEMBERS, TORCH)) == public(autograd_profiler.profile())


@pytest.mark.parametrize("module", [torch.profiler, autograd_profiler], ids=lambda each: each.__name__)
def test_names_of_both_modules(module):
    own = {name for name in public(module) if getattr(getattr(module, name), "__module__", "").startswith("torch.")}
    assert own - {"Optimizer", "Future", "is_fbcode", "register_optimizer_step_post_hook"} <= set(
        data.NAMESPACES[module.__name__]
    )
    assert set(data.NAMESPACES[module.__name__]) - public(module) <= {"python_tracer"}  # A submodule, on demand.


def test_activities_and_members_of_the_emitters():
    assert set(data.NAMESPACES["torch.profiler.ProfilerActivity"]) == set(torch.profiler.ProfilerActivity.__members__)
    assert set(data.EMITTER_MEMBERS) == public(autograd_profiler.emit_nvtx()) == public(autograd_profiler.emit_itt())


@pytest.mark.parametrize("name", ["profile", "autograd"])
def test_use_cuda_warns_until_it_is_removed(name):
    signature, real = CALLABLES[name]
    lifetime = signature.parameters["use_cuda"]
    assert lifetime.deprecated <= TORCH
    with pytest.warns(FutureWarning, match="use_cuda") if lifetime.exists_in(TORCH) else pytest.raises(TypeError):
        real(use_cuda=True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_sort_keys_are_the_attributes_of_a_row():
    rows = record(with_flops=True).key_averages()
    for key, about in data.SORT_KEYS.items():
        if about.lifetime.exists_in(TORCH):
            assert "aten::mm" in rows.table(sort_by=key)
    for key in public(rows[0]) - {*data.SORT_KEYS, *data.OTHER_AVERAGE_ATTRIBUTES, "add"}:
        with pytest.raises((AttributeError, TypeError)):
            record().key_averages().table(sort_by=key)  # On new rows, since a table adds the percentages.
    with pytest.raises(AttributeError):
        rows.table(sort_by="self_cpu_time")


@pytest.mark.parametrize("key", [key for key in data.SORT_KEYS if "cpu" in key or key in ("count", "flops")])
def test_a_sort_key_has_values_only_with_its_option(key):
    def collected(**options):
        return any(getattr(row, key) for row in record(**options).key_averages())

    option = data.SORT_KEYS[key].option
    assert collected() == (option is None)
    assert option is None or collected(**{option: True})


def test_renamed_row_attributes():
    prof = record()
    for row, removed in (
        (prof.key_averages()[0], data.REMOVED_FROM_AVERAGES),
        (prof.events()[0], data.REMOVED_FROM_EVENTS),
    ):
        assert all(hasattr(row, new) for new in data.RENAMED_ROW_ATTRIBUTES.values())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            assert {old for old in data.RENAMED_ROW_ATTRIBUTES if not hasattr(row, old)} == removed


def test_stack_metrics():
    assert set(data.names_in(data.STACK_METRICS, TORCH)) == set(EventList().supported_export_stacks_metrics())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_memory_timeline_options(tmp_path):
    with pytest.raises(ValueError, match="required for memory profiling") as raised:
        record().export_memory_timeline(str(tmp_path / "memory.json"), "cpu")
    assert tuple(re.findall(r"(\w+)=True", str(raised.value))) == data.MEMORY_TIMELINE_OPTIONS


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_lightning(package):
    lightning = pytest.importorskip(package)
    profiler = lightning.profilers.PyTorchProfiler
    assert_same(data.PYTORCH_PROFILER, profiler)
    assert data.PYTORCH_PROFILER_SORT_KEYS == profiler.AVAILABLE_SORT_KEYS

    # Beyond what it hands on to torch, it can only use the keywords that it looks up by name.
    looked_up = set(re.findall(r'profiler_kwargs\.get\("(\w+)"', inspect.getsource(inspect.getmodule(profiler))))
    assert {*data.PYTORCH_PROFILER.parameters, *data.PROFILE.parameters, *looked_up} == data.PYTORCH_PROFILER_KEYWORDS

    with pytest.raises(Exception, match="can only be one of") as raised:
        lightning.Trainer(profiler="torch", logger=False)
    assert set(re.findall(r"'(\w+)'", str(raised.value))) == data.TRAINER_PROFILER_NAMES


def test_accelerate():
    accelerate = pytest.importorskip("accelerate")
    assert_same(data.PROFILE_KWARGS, accelerate.ProfileKwargs)
    source = inspect.getsource(accelerate.ProfileKwargs._get_profiler_activity)
    assert {name.lower() for name in re.findall(r"ProfilerActivity\.([A-Z]+)", source)} == (
        data.PROFILE_KWARGS_ACTIVITIES
    )
