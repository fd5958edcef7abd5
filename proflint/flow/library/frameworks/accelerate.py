"""Accelerate's `accelerator.profile()`."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin, Taint
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    DictObject,
    Items,
    Series,
    Unknown,
    Value,
    as_count,
    defaults_of,
    gaps,
    is_none,
    text,
)
from proflint.flow.interpreter import containers, control
from proflint.flow.interpreter.arithmetic import join_texts
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.frameworks.lengths import is_unset, left_of, not_modelled
from proflint.flow.library.frameworks.sharing import Sharers, sharers
from proflint.flow.library.registry import Framework, Known, models
from proflint.flow.library.torch import profilers
from proflint.flow.library.torch.behaviour import TorchProfiler
from proflint.flow.timeline.tracked import ProfileSettings, make_plan
from proflint.model import signatures
from proflint.model.count import ANY

ACCELERATOR_KEYWORDS = Known(
    words("kwargs_handlers"),
    words(
        "cpu deepspeed_plugin deepspeed_plugins device_placement dynamo_backend dynamo_plugin fsdp_plugin "
        "gradient_accumulation_plugin gradient_accumulation_steps log_with mixed_precision project_config project_dir "
        "rng_types step_scheduler_with_optimizer"
    ),
)
"""With any other, the length of a prepared loader is not known."""
ACCELERATOR_METHODS = Known(
    words("prepare prepare_data_loader profile skip_first_batches"),
    words(
        "accumulate autocast backward check_trigger clear clip_grad_norm_ clip_grad_value_ end_training free_memory "
        "gather gather_for_metrics get_state_dict get_tracker init_trackers load_state local_main_process_first log "
        "lomo_backward main_process_first maybe_context_parallel no_sync on_last_process on_local_main_process "
        "on_local_process on_main_process on_process pad_across_processes prepare_model prepare_optimizer "
        "prepare_scheduler print reduce register_for_checkpointing register_load_state_pre_hook "
        "register_save_state_pre_hook save save_model save_state set_trigger split_between_processes "
        "trigger_sync_in_backward unscale_gradients unwrap_model verify_device_map wait_for_everyone"
    ),
)
"""After any other, neither is what `profile` does. A harmless one is called as unseen code, for its work."""


class _ProfileKwargs(ProfileSettings, Modelled):
    def parts(self) -> Iterator[Value]:
        # Whoever is handed these settings reads the schedule's numbers, and leaves them as they are.
        return (argument for argument in self.arguments.values() if not isinstance(argument, DictObject))

    def expose(self) -> None:
        self.is_used = True

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        escape(m, value)
        self.arguments = replace(self.arguments, keywords={**self.arguments.keywords, name: Unknown()})
        return True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name != "build":
            return None
        self.is_used = True
        return _torch_profiler(m, self.arguments, arguments.site)


@models("accelerate.ProfileKwargs")
def _profile_kwargs(m: Machine, arguments: Arguments) -> Value:
    if "activities" in arguments.keywords:
        arguments.keywords["activities"] = containers.contents(m, arguments.keywords["activities"])
    settings = _ProfileKwargs(arguments)
    m.use("ProfileKwargs", arguments, settings)
    option = arguments.get("schedule_option", 1)
    if isinstance(option, DictObject):
        m.use(
            "schedule",
            _schedule_arguments(m, option, arguments),
            make_plan(_schedule_arguments(m, option, arguments)),
        )
    return settings


def _schedule_arguments(m: Machine, option: Value, arguments: Arguments) -> Arguments:
    entries, has_others = containers.entries_of(m, option)
    return Arguments(arguments.site_of("schedule_option", 1), keywords=entries, more_keywords=has_others)


class _Profiling(Modelled):
    """What `accelerator.profile()` returns."""

    settings: Arguments
    site: Arguments
    _profiler: TorchProfiler | None = None

    def parts(self) -> Iterator[Value]:
        yield self._profiler or NONE

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name == "__enter__":
            self._profiler = _torch_profiler(m, self.settings, self.site.site)
            return self._profiler.call_method(m, name, arguments)
        if name != "__exit__" or self._profiler is None:
            return None
        profiler = self._profiler
        profiler.call_method(m, name, arguments)
        folder = self.settings.get_or("output_trace_dir", 8, NONE)
        saving = Arguments(self.settings.site_of("output_trace_dir", 8))

        def save(folder: Value) -> None:
            if isinstance(folder, Unknown):  # It may be None.
                m.event("inspect", profiler, saving, "stored")
            elif not is_none(folder):
                path = join_texts(m, [folder, Const("/profile_"), m.derived("rank", origin=Origin.RANK)])
                m.event("export", profiler, saving, "output_trace_dir", path)

        return control.for_each_alternative(m, folder, save)


def _torch_profiler(m: Machine, settings: Arguments, site: Site) -> TorchProfiler:
    names = signatures.PROFILE_KWARGS.positional_names
    keywords = dict(zip(names, settings.positional, strict=False)) | settings.keywords
    option = settings.get_or("schedule_option", 1, NONE)
    if not is_none(option):
        plan = make_plan(_schedule_arguments(m, option, settings))
        keywords["schedule"] = plan if plan and isinstance(option, DictObject) else Unknown(gaps(option))
    if not is_none(activities := keywords.pop("activities", NONE)):
        listed = containers.items_of(m, activities)
        keywords["activities"] = Items(tuple(_activity(m, each) for each in listed)) if listed else Unknown()
    return profilers.create(
        m, "profile", Arguments(site, keywords=keywords, more_keywords=settings.more_keywords, gaps=settings.gaps)
    )


def _activity(m: Machine, name: Value) -> Value:
    return (
        m.library.named(f"torch.profiler.ProfilerActivity.{spelled.upper()}") if (spelled := text(name)) else Unknown()
    )


class _Accelerator(Modelled):
    settings: Value
    """The `ProfileKwargs` among its handlers, None if there is none, or unknown."""
    doubts: Taint
    """Why the length of a loader that it prepares is not known."""
    may_share_a_model: bool
    """Whether a plug-in may give several processes the same batches."""

    def parts(self) -> Iterator[Value]:
        yield self.settings

    def attribute(self, m: Machine, name: str, site: Site) -> Value | None:
        return self.settings if name == "profile_handler" and isinstance(self.settings, _ProfileKwargs) else None

    def assign(self, m: Machine, name: str, value: Value) -> bool:
        if name == "profile_handler":
            self.settings = Unknown()
        return False

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        if name not in ACCELERATOR_METHODS:
            escape(m, self.settings)
            self.doubts |= {not_modelled(arguments.site, name)}
            self.settings = Unknown(self.doubts)
        if name in ("prepare", "prepare_data_loader") and arguments.positional and not arguments.more_positional:
            prepared = [self._prepared(m, value, arguments.site) for value in arguments.positional]
            return Items(tuple(prepared)) if name == "prepare" and len(prepared) > 1 else prepared[0]
        if name == "skip_first_batches":
            return _skip_first_batches(m, arguments)
        return self._profile(m, arguments) if name == "profile" else None

    def _prepared(self, m: Machine, value: Value, site: Site) -> Value:
        """A loader keeps its length in one process, and is shared among several."""
        if not isinstance(value, Series):
            escape(m, value)
            return m.fresh()
        if self.doubts:
            return Series(ANY, is_loader=value.is_loader, taint=self.doubts)
        if not value.is_loader or _is_shared(value) or (processes := sharers(m, site)).number == 1:
            return value
        measure = partial(_share, m, value, Sharers(None) if self.may_share_a_model else processes, site)
        return replace(measure(), measure_again=measure)

    def _profile(self, m: Machine, arguments: Arguments) -> Value:
        def profiling(given: Value) -> Value:
            if isinstance(given, _ProfileKwargs):
                given.is_used = True
                return _Profiling(given.arguments, arguments)
            return _Profiling(Arguments(arguments.site, more_keywords=not is_none(given), gaps=gaps(given)), arguments)

        def chosen(given: Value) -> Value:
            return control.for_each_alternative(m, m.narrow(self.settings) if is_none(given) else given, profiling)

        return control.for_each_alternative(m, arguments.get_or("profile_handler", 0, NONE), chosen)


def _share(m: Machine, loader: Series, processes: Sharers, site: Site) -> Series:
    whole = containers.measure(m, loader, site)
    defaults, lacks = whole.defaults | processes.defaults, whole.taint | processes.doubts(site)
    return Series(processes.share(whole.count), defaults, is_loader=True, taint=lacks)


def _is_shared(loader: Series) -> bool:
    """Accelerate leaves a loader alone that it has prepared before."""
    return isinstance(loader.measure_again, partial) and loader.measure_again.func is _share


@models("accelerate.skip_first_batches")
def _skip_first_batches(m: Machine, arguments: Arguments) -> Value | None:
    loader, skipped = arguments.get("dataloader", 0), arguments.get_or("num_batches", 1, Const(0))
    if not isinstance(loader, Series):
        return None
    whole = containers.measure(m, loader, arguments.site)
    count = left_of(whole.count, as_count(skipped))
    return Series(count, defaults_of(whole, skipped), is_loader=True, taint=gaps(whole, skipped))


@models("accelerate.Accelerator")
def _accelerator(m: Machine, arguments: Arguments) -> Value:
    def among(handlers: Value) -> Value:
        items = () if is_none(handlers) else containers.items_of(m, handlers)
        escape(m, *(handlers.parts() if items is None else items))
        if items is None or not all(
            isinstance(item, _ProfileKwargs) or getattr(item, "is_new", False) for item in items
        ):
            return Unknown()
        return next((item for item in items if isinstance(item, _ProfileKwargs)), NONE)

    handlers = arguments.get_or("kwargs_handlers", None, NONE)
    escape(m, *(value for value in arguments.values() if value is not handlers))
    given = (name for name, value in arguments.keywords.items() if not is_unset(value))
    doubts = frozenset(
        not_modelled(arguments.site_of(name), name) for name in given if name not in ACCELERATOR_KEYWORDS
    )
    plugins = (arguments.get_or(name, None, NONE) for name in ("deepspeed_plugin", "deepspeed_plugins"))
    may_share_a_model = arguments.more_keywords or bool(arguments.positional) or not all(map(is_unset, plugins))
    settings = control.for_each_alternative(m, containers.contents(m, handlers), among)
    return _Accelerator(settings, doubts, may_share_a_model)


FRAMEWORK = Framework(
    spellings={r"^accelerate\.(?:\w+\.)+(Accelerator|ProfileKwargs|skip_first_batches)$": r"accelerate.\1"},
    constructors={"accelerate.ProfileKwargs": ""},
    signs={"accelerate": ("ProfileKwargs", "profile")},
    profiling_methods={"accelerate": "profile"},
)
