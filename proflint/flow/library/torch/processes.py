"""The processes of a distributed run."""

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.values import NONE, Arguments, Function, Unknown, Value, integer
from proflint.flow.interpreter import calls, containers
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.registry import models, within


@models("torch.distributed.init_process_group")
def _init_process_group(m: Machine, arguments: Arguments) -> Value:
    m.seen.is_distributed |= integer(arguments.get("world_size")) != 1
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


@models("torch.multiprocessing.spawn")
def _spawn(m: Machine, arguments: Arguments) -> Value | None:
    """One call stands for all processes. It is not followed beside a profiler of the parent, which it would not see."""
    worker, given = arguments.get("fn", 0), arguments.get("args", 1)
    items = () if given is None else containers.items_of(m, given)
    if not isinstance(worker, Function) or items is None or m.seen.profilers or m.loops or arguments.more_keywords:
        return None
    calls.call(m, worker, Arguments(arguments.site, [Unknown(frozenset({Origin.RANK})), *items]))
    return m.fresh()
