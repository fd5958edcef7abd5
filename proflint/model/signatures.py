"""The names that torch, Lightning and Accelerate accept, and the torch release that added or removed each.

The releases were read from the sources in the wheel of every minor release from `OLDEST_TORCH` to
`NEWEST_TORCH`. tests/model compares this data with the installed libraries.
"""

from collections.abc import Mapping

from msgspec import Struct

Version = tuple[int, int]

OLDEST_TORCH: Version = (2, 0)
NEWEST_TORCH: Version = (2, 14)


def is_known_torch(version: Version | None) -> bool:
    """Whether a name that is missing from this data is sure to be missing from that release."""
    return version is not None and OLDEST_TORCH <= version <= NEWEST_TORCH


class Lifetime(Struct, frozen=True):
    """The first releases to have a name, to warn about it and to lack it. None means before or after all known ones."""

    added: Version | None = None
    deprecated: Version | None = None
    removed: Version | None = None

    def exists_in(self, version: Version) -> bool:
        return (self.added is None or version >= self.added) and (self.removed is None or version < self.removed)


Names = Mapping[str, Lifetime]


def names_in(names: Names, version: Version) -> list[str]:
    return [name for name, lifetime in names.items() if lifetime.exists_in(version)]


class Signature(Struct, frozen=True):
    parameters: Names
    """In order, without `self`."""
    positional: int = 0
    """How many of the first parameters may be given by position."""
    required: int = 0
    """How many of the first parameters have no default."""

    @property
    def positional_names(self) -> list[str]:
        return list(self.parameters)[: self.positional]

    @property
    def required_names(self) -> list[str]:
        return list(self.parameters)[: self.required]


def _always(names: str) -> dict[str, Lifetime]:
    return dict.fromkeys(names.split(), Lifetime())


def _since(minor: int, names: str) -> dict[str, Lifetime]:
    return dict.fromkeys(names.split(), Lifetime(added=(2, minor)))


# torch.profiler

PROFILE = Signature(
    _always("activities schedule on_trace_ready record_shapes profile_memory with_stack with_flops")
    | {"with_modules": Lifetime(deprecated=(2, 14))}
    | _always("experimental_config")
    | _since(3, "execution_trace_observer")
    | _since(5, "acc_events")
    | {"use_cuda": Lifetime(deprecated=OLDEST_TORCH, removed=(2, 14))}
    | _since(6, "custom_trace_id_callback")
    | _since(11, "post_processing_timeout_s")
)
SCHEDULE = Signature(_always("wait warmup active repeat skip_first") | _since(6, "skip_first_wait"), required=3)
TENSORBOARD_TRACE_HANDLER = Signature(
    _always("dir_name worker_name use_gzip") | _since(13, "use_python_export"), positional=4, required=1
)

_KEY_AVERAGES = Signature(
    _always("group_by_input_shape group_by_stack_n")
    | _since(7, "group_by_overload_name")
    | _since(14, "include_python_functions"),
    positional=4,
)
_EXPORT_STACKS = Signature(_always("path metric"), positional=2, required=1)

PROFILE_METHODS: Mapping[str, Signature] = {
    "start": Signature({}),
    "stop": Signature({}),
    "step": Signature({}),
    "events": Signature({}),
    "key_averages": _KEY_AVERAGES,
    "export_chrome_trace": Signature(_always("path") | _since(13, "use_python_export"), positional=2, required=1),
    "export_stacks": _EXPORT_STACKS,
    "export_memory_timeline": Signature(_always("path device"), positional=2, required=1),
}
"""The methods that the rules watch. `PROFILE_MEMBERS` has every name."""

PROFILE_MEMBERS: Names = (
    _always("start stop step prepare_trace start_trace stop_trace events key_averages export_chrome_trace")
    | _always("export_stacks add_metadata add_metadata_json")
    | _always("activities schedule on_trace_ready record_shapes profile_memory with_stack with_flops with_modules")
    | _always("experimental_config profiler step_num step_rec_fn record_steps current_action action_map")
    | {"export_memory_timeline": Lifetime(added=(2, 1), deprecated=(2, 10))}
    | _since(1, "mem_tl use_device")
    | _since(3, "execution_trace_observer preset_metadata preset_metadata_json")
    | _since(5, "acc_events toggle_collection_dynamic")
    | _since(6, "custom_trace_id_callback set_custom_trace_id_callback get_trace_id")
    | _since(8, "has_cudagraphs")
    | _since(11, "post_processing_timeout_s")
    | _since(12, "activity_filters")
    | _since(14, "wait_for_exports take_pending_cupti_export")
)
"""The public methods and attributes of a `torch.profiler.profile` object."""

# torch.autograd.profiler

AUTOGRAD_PROFILE = Signature(
    _always("enabled")
    | {"use_cuda": Lifetime(deprecated=(2, 4), removed=(2, 14))}
    | _since(1, "use_device")
    | _always("record_shapes with_flops profile_memory with_stack")
    | {"with_modules": Lifetime(deprecated=(2, 14))}
    | _always("use_kineto use_cpu")
    | {"use_mtia": Lifetime(added=(2, 1), removed=(2, 5))}
    | _always("experimental_config")
    | _since(5, "acc_events")
    | _since(6, "custom_trace_id_callback")
    | _since(11, "post_processing_timeout_s")
    | _since(12, "activity_filters"),
    positional=1,
)
EMIT_NVTX = EMIT_ITT = Signature(_always("enabled record_shapes"), positional=2)
RECORD_FUNCTION = Signature(_always("name args"), positional=2, required=1)

_TABLE_PARAMETERS = _always(
    "sort_by row_limit max_src_column_width max_name_column_width max_shapes_column_width header top_level_events_only"
)
TABLE = Signature(_TABLE_PARAMETERS | _since(9, "time_unit"), positional=8)
"""`table` on what `key_averages()` and `events()` return."""

AUTOGRAD_PROFILE_METHODS: Mapping[str, Signature] = {
    "table": Signature(_TABLE_PARAMETERS, positional=7),
    "total_average": Signature({}),
    "key_averages": _KEY_AVERAGES,
    "export_chrome_trace": Signature(
        _always("path") | _since(13, "metadata use_python_export"), positional=3, required=1
    ),
    "export_stacks": _EXPORT_STACKS,
}

AUTOGRAD_PROFILE_MEMBERS: Names = (
    _always("config table key_averages total_average export_chrome_trace export_stacks")
    | _always("function_events self_cpu_time_total enabled entered kineto_results kineto_activities profiler_kind")
    | _always("record_shapes with_flops profile_memory with_stack with_modules use_cpu experimental_config")
    | {"use_cuda": Lifetime(removed=(2, 14)), "use_mtia": Lifetime(added=(2, 1), removed=(2, 5))}
    | _since(1, "use_device")
    | _since(4, "profiling_start_time_ns profiling_end_time_ns")
    | _since(5, "acc_events toggle_collection_dynamic")
    | _since(6, "custom_trace_id_callback trace_id create_trace_id default_trace_id")
    | _since(11, "post_processing_timeout_s")
    | _since(12, "activity_filters")
)

EMITTER_MEMBERS: Names = _always("enabled entered record_shapes")

MEMBERS: Mapping[str, Names] = {
    "profile": PROFILE_MEMBERS,
    "autograd": AUTOGRAD_PROFILE_MEMBERS,
    "emit_nvtx": EMITTER_MEMBERS,
    "emit_itt": EMITTER_MEMBERS,
}

_IN_BOTH_MODULES = "profile record_function ProfilerActivity DeviceType KinetoStepTracker kineto_available"
NAMESPACES: Mapping[str, Names] = {
    "torch.profiler": _always(_IN_BOTH_MODULES)
    | _always("schedule tensorboard_trace_handler ProfilerAction supported_activities ExecutionTraceObserver")
    | _always("RecordScope itt profiler python_tracer"),
    "torch.autograd.profiler": _always(_IN_BOTH_MODULES)
    | _always("emit_nvtx emit_itt load_nvprof parse_nvprof_trace EnforceUnique EventList FunctionEvent")
    | _always("MemRecordsAcc ProfilerConfig ProfilerState MEMORY_EVENT_NAME OUT_OF_MEMORY_EVENT_NAME"),
    "torch.profiler.ProfilerActivity": _always("CPU CUDA XPU MTIA HPU PrivateUse1"),
}
"""The public names of two modules and an enumeration, in any release."""

# Results

DEVICE_NAMES_SINCE: Version = (2, 4)
"""The release that renamed `cuda_*` on result rows to `device_*`."""

RENAMED_ROW_ATTRIBUTES: Mapping[str, str] = {
    "cuda_time": "device_time",
    "cuda_time_total": "device_time_total",
    "self_cuda_time_total": "self_device_time_total",
    "cuda_memory_usage": "device_memory_usage",
    "self_cuda_memory_usage": "self_device_memory_usage",
    "cuda_time_str": "device_time_str",
    "cuda_time_total_str": "device_time_total_str",
    "self_cuda_time_total_str": "self_device_time_total_str",
}
REMOVED_FROM_AVERAGES = frozenset(RENAMED_ROW_ATTRIBUTES) - {"cuda_time"}
"""The old names that raise on a row of `key_averages()` since `DEVICE_NAMES_SINCE`. The others only warn."""
REMOVED_FROM_EVENTS = REMOVED_FROM_AVERAGES - {"cuda_time_total", "self_cuda_time_total", "self_cuda_memory_usage"}
"""The same for an item of `events()`."""


class SortKey(Struct, frozen=True):
    """A `sort_by` value. Without what it needs the table comes out unsorted, and nothing is raised."""

    lifetime: Lifetime
    option: str | None = None
    """The profiler option that collects it."""
    device: str | None = None
    """The activity that its name asks for: "cuda", "xpu", "privateuse1", or "device" for any of them."""


def _sort_keys(device: str, lifetime: Lifetime) -> dict[str, SortKey]:
    needs = None if device == "cpu" else device
    times = (f"{device}_time", f"{device}_time_total", f"self_{device}_time_total")
    memory = (f"{device}_memory_usage", f"self_{device}_memory_usage")
    # Device memory is counted by the allocator, whichever activities are on.
    return dict.fromkeys(times, SortKey(lifetime, device=needs)) | dict.fromkeys(
        memory, SortKey(lifetime, option="profile_memory")
    )


SORT_KEYS: Mapping[str, SortKey] = (
    _sort_keys("cpu", Lifetime())
    | _sort_keys("cuda", Lifetime())
    | _sort_keys("privateuse1", Lifetime(added=(2, 1)))
    | _sort_keys("device", Lifetime(added=DEVICE_NAMES_SINCE))
    | _sort_keys("xpu", Lifetime(added=DEVICE_NAMES_SINCE))
    | {"count": SortKey(Lifetime()), "key": SortKey(Lifetime()), "flops": SortKey(Lifetime(), option="with_flops")}
)

PLUG_IN_DEVICES = frozenset({"npu", "mlu", "musa", "hpu"})
"""Their plug-ins add sort keys that are named for them."""

OTHER_AVERAGE_ATTRIBUTES = frozenset(
    _always("node_id is_async is_remote is_legacy is_user_annotation input_shapes stack scope overload_name")
    | _always("cpu_children cpu_parent device_type use_device cpu_time_str cpu_time_total_str self_cpu_time_total_str")
    | _always("device_time_str device_time_total_str self_device_time_total_str")
)
"""torch sorts by any attribute of a row, so these are not unknown keys. Items of `events()` have yet more."""

STACK_METRICS: Names = (
    _always("self_cpu_time_total self_cuda_time_total")
    | _since(1, "self_privateuse1_time_total")
    | _since(4, "self_xpu_time_total")
)
"""What `export_stacks` takes as `metric`. There is no `self_device_time_total` among them."""

MEMORY_TIMELINE_OPTIONS = ("record_shapes", "profile_memory", "with_stack")

# Lightning

PYTORCH_PROFILER = Signature(
    _always("dirpath filename group_by_input_shapes emit_nvtx export_to_chrome row_limit sort_by_key")
    | _always("record_module_names table_kwargs"),
    positional=9,
)
PYTORCH_PROFILER_KEYWORDS = frozenset(
    {*PYTORCH_PROFILER.parameters, *PROFILE.parameters, "enabled", "export_to_flame_graph", "metric", "use_cpu"}
)
"""The keywords that take effect. `PyTorchProfiler` drops any other without a word."""
PYTORCH_PROFILER_SORT_KEYS = frozenset(
    _always("cpu_time cuda_time cpu_time_total cuda_time_total count")
    | _always("cpu_memory_usage cuda_memory_usage self_cpu_memory_usage self_cuda_memory_usage")
)
TRAINER_PROFILER_NAMES = frozenset({"simple", "advanced", "pytorch", "xla"})
"""The strings that `Trainer(profiler=...)` takes, in any letter case."""

# Accelerate

PROFILE_KWARGS = Signature(
    _always("activities schedule_option on_trace_ready record_shapes profile_memory with_stack with_flops")
    | _always("with_modules output_trace_dir"),
    positional=9,
)
PROFILE_KWARGS_ACTIVITIES = frozenset({"cpu", "cuda", "hpu", "xpu", "mtia"})
"""The last three only where the machine has that device."""
