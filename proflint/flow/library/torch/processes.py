"""The processes of a distributed run."""

from collections.abc import Iterable

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.settings import is_certain
from proflint.flow.domain.values import NONE, Arguments, Const, Function, Unknown, Value, defaults_of, integer
from proflint.flow.interpreter import calls, containers
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.python import threads
from proflint.flow.library.registry import models, within
from proflint.flow.timeline.events import Event, HandlerRun, Thread
from proflint.syntax.facts import Definition

_WRAPPERS = ("DistributedDataParallel", "FullyShardedDataParallel", "fully_shard")
_FOR_RANKS = (
    *within("torch.distributed", "init_process_group get_rank barrier all_reduce device_mesh fsdp"),
    *within("torch.nn.parallel", "DistributedDataParallel distributed"),
    *within("deepspeed", "initialize init_distributed"),
)


def is_written_for_ranks(m: Machine, events: Iterable[Event]) -> bool:
    """Whether a function on the way to an export, or a method beside one, uses a process group, DDP, FSDP or a mesh."""
    on_the_way = {
        site.definition for event in events if event.path for site in event.site.call_stack() if site.statement
    }
    beside = [method for each in on_the_way if each.owner for method in each.owner.children]
    called = (definition for call in m.seen.summaries if on_the_way for definition in call.definitions)
    return not m.seen.is_alone and any(_uses_ranks(m, each) for each in {*on_the_way, *beside, *called})


def _uses_ranks(m: Machine, user: Definition) -> bool:
    imports = user.outline.imports
    if any(binding.member in _WRAPPERS for bindings in imports.values() for binding in bindings):
        return True
    roots = {name for name, (first, *_) in imports.items() if first.module.startswith(("torch", "deepspeed"))}
    chains = (chain for chain in user.mentions.calls if chain[0] in roots) if roots else ()
    symbols = (symbol for chain in chains for symbol in m.known.index.imported(user.file, chain))
    return any(symbol.file is None and ".".join(symbol.path).startswith(_FOR_RANKS) for symbol in symbols)


@models(*within("torch.distributed", "device_mesh.init_device_mesh init_device_mesh"), "deepspeed.init_distributed")
def _join_a_group(m: Machine, arguments: Arguments) -> None:
    m.seen.is_distributed = True


@models("torch.distributed.init_process_group")
def _init_process_group(m: Machine, arguments: Arguments) -> Value:
    m.seen.is_alone = integer(arguments.get("world_size")) == 1
    m.seen.is_distributed |= not m.seen.is_alone
    return NONE


@models(*within("torch.distributed", "get_rank get_node_local_rank"), "torch.cuda.current_device")
def _rank(m: Machine, arguments: Arguments) -> Value:
    return m.derived("rank", *arguments.values(), origin=Origin.RANK)


@models("torch.distributed.get_world_size")
def _world_size(m: Machine, arguments: Arguments) -> Value:
    """Every process gets the same answer."""
    size = m.derived("world size", *arguments.values(), origin=Origin.ENVIRONMENT)
    size.is_number = True
    return size


@models(*within("torch.multiprocessing", "spawn start_processes"))
def _spawn(m: Machine, arguments: Arguments) -> Value | None:
    """One call stands for all processes. It is not followed beside a profiler of the parent, which it would not see."""
    worker, given = arguments.get("fn", 0), arguments.get("args", 1)
    items = () if given is None else containers.items_of(m, given)
    if not isinstance(worker, Function) or items is None or m.seen.profilers or m.loops or arguments.more_keywords:
        threads.hand_to_a_process(m, Thread.process(arguments.site), arguments, is_awaited=False)
        return m.fresh()
    was_distributed, count = m.seen.is_distributed, arguments.get_or("nprocs", 2, Const(1))
    is_fixed = integer(count) is not None and is_certain(defaults_of(count))
    m.seen.is_distributed |= is_fixed and integer(count) != 1
    calls.call(m, worker, Arguments(arguments.site, [Unknown(frozenset({Origin.RANK})), *items]))
    for run in (record for record in m.seen.records if isinstance(record, HandlerRun)):
        run.reads_progress = True  # A new process lacks whatever the script assigns under its `__main__` guard.
    m.seen.may_spawn_several |= bool(m.seen.profilers) and not is_fixed
    if not m.seen.profilers and not was_distributed:
        m.seen.is_distributed, m.seen.is_alone = False, True  # Only the parent goes on from here.
    return m.fresh()
