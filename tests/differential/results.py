"""What a generated program does with its profile: handlers, and reads after the profiler has stopped."""

from tests.differential.draft import Draft, Lines, Module, under

# The outputs that each kind leaves behind.
HANDLERS = {
    "tensorboard": ("traces",),
    "function": ("traces",),
    "lambda": ("traces",),
    "partial": ("traces",),
    "callable-object": ("traces",),
    "printing": ("tables",),
    "printing-and-saving": ("tables", "traces"),
}
READS = {
    "export": ("traces",),
    "table": ("tables",),
    "table-and-export": ("tables", "traces"),
    "report-function": ("tables",),
}
OUTPUTS = {**HANDLERS, **READS, "stacks": ("stacks",)}


def write_handler(draft: Draft, module: Module, kind: str) -> str:
    """The value of `on_trace_ready`."""
    if kind == "tensorboard":
        factory = module.torch("tensorboard_trace_handler")
        if draft.fault == "handler-not-applied":
            return draft.random.choice([factory, f'lambda p: {factory}("log")'])
        return f'{factory}("log")'

    path = '"trace.json"' if draft.fault == "fixed-path" else 'f"trace_{p.step_num}.json"'
    path = path.replace('"', '"~/no-such-folder/', 1) if draft.has("tilde-path") else path
    save = [f"p.export_chrome_trace({path})"]
    if kind == "lambda":
        return f"lambda p: {save[0]}"

    home = draft.home(module)
    if kind == "callable-object":
        home.define(under("class Saver:", under("def __call__(self, p):", save)))
        return f"{draft.refer(module, home, 'Saver')}()"
    if kind == "partial":
        home.define(under("def save(p, prefix):", ['p.export_chrome_trace(f"{prefix}_{p.step_num}.json")']))
        return f'{module.use("functools", "partial")}({draft.refer(module, home, "save")}, prefix="run")'
    body = {"function": save, "printing": _table(draft, "p"), "printing-and-saving": [*_table(draft, "p"), *save]}[kind]
    parameters = draft.random.choice(["p, folder", "p, step"]) if draft.fault == "handler-arity" else "p"
    home.define(under(f"def on_ready({parameters}):", body))
    return draft.refer(module, home, "on_ready")


def write_reads(draft: Draft, module: Module, kind: str, profiler: str) -> Lines:
    path = f'{module.use("pathlib", "Path")}("trace.json")' if draft.fault == "path-object" else '"trace.json"'
    path = '"~/no-such-folder/trace.json"' if draft.has("tilde-path") else path
    export = [f"{profiler}.export_chrome_trace({path})"]
    if kind == "report-function":
        home = draft.home(module)
        home.define(under("def report(p):", _table(draft, "p")))
        return [f"{draft.refer(module, home, 'report')}({profiler})"]
    if kind == "stacks":
        return [f'{profiler}.export_stacks("stacks.txt", "self_cpu_time_total")']
    table = _table(draft, profiler)
    return {"export": export, "table": table, "table-and-export": [*table, *export]}[kind]


def _table(draft: Draft, profiler: str) -> Lines:
    keys = ["cpu_time_total", "self_cpu_time_total", "count", None]
    if draft.fault == "unknown-sort-key":
        keys = ["self_cpu_time", "cpu_total_time", "gpu_time_total", "Self CPU"]
    elif draft.fault == "uncollected-sort-key":
        keys = ["self_cpu_memory_usage", "flops"]
    key = draft.random.choice(keys)
    key = "cpu_time_totl" if draft.second_fault == "unknown-sort-key" else key
    arguments = f'sort_by="{key}"' if key else ""
    if draft.fault == "other-api-method":
        return [f"print({profiler}.table({arguments}))"]
    table = [f"print({profiler}.key_averages().table({arguments}))"]
    if draft.fault == "renamed-attribute":
        name = draft.random.choice(["cuda_time_total", "self_cuda_time_total", "cuda_memory_usage"])
        looped = under(f"for row in {profiler}.key_averages():", [f"print(row.{name})"])
        return [*draft.random.choice([looped, [f"print(sum(e.{name} for e in {profiler}.key_averages()))"]]), *table]
    return table
