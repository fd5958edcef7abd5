"""The lengths of what loops iterate, and the builtins that pass a profiler's rows on."""

from collections.abc import Callable
from functools import partial, reduce

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    Const,
    Items,
    ListObject,
    Series,
    Unknown,
    Value,
    alternatives,
    as_count,
    defaults_of,
    from_count,
    integer,
    is_none,
    text,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, containers, loops, objects
from proflint.flow.interpreter.arithmetic import binary, truth
from proflint.flow.interpreter.control import choose, for_each_alternative
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.registry import models, within
from proflint.flow.library.torch.results import Rows
from proflint.flow.library.torch.terms import is_field
from proflint.flow.timeline.tracked import Results
from proflint.model.count import ANY, ENDLESS, Count


def _series(m: Machine, arguments: Arguments, keyword: str = "iterable") -> Series:
    return containers.iterate(m, arguments.get(keyword, 0) or Unknown(), arguments.site)


def _lazy(model: Callable[[Machine, Arguments], Value]) -> Callable[[Machine, Arguments], Value]:
    """For an iterator that reads its source only in the loop, by when a list may have grown."""

    def view(m: Machine, arguments: Arguments) -> Value:
        series, sources = model(m, arguments), arguments.values()
        if not isinstance(series, Series):
            return series
        # A progress bar can be gone through as often as what it wraps.
        if arguments.callee.startswith(("builtins.", "itertools.")):
            series = containers.as_iterator(m, series, *sources)
        iterators = series.iterators

        def again() -> Series:
            return replace(containers.measure(m, model(m, arguments), arguments.site), iterators=iterators)

        may_grow = any(isinstance(it, ListObject) or (isinstance(it, Series) and it.measure_again) for it in sources)
        return replace(series, measure_again=again) if may_grow else series

    return view


def _counting(m: Machine, count: Count, start: Value, step: Value, *bounds: Value) -> Series:
    def element(index: Value) -> Value:
        if integer(step) is None:
            return m.fresh()
        offset = binary(m, "*", index, step)
        return offset if integer(start) == 0 else binary(m, "+", offset, start)

    return Series(count, defaults_of(start, step, *bounds), element)


@models("builtins.range", "tqdm.trange")
def _range(m: Machine, arguments: Arguments) -> Value:
    bounds = arguments.positional
    if arguments.more_positional or not 1 <= len(bounds) <= 3:
        return Series(ANY)
    start, stop, step = (Const(0), bounds[0], Const(1)) if len(bounds) == 1 else (*bounds, Const(1))[:3]
    first, last, stride = integer(start), integer(stop), integer(step)
    count = ANY
    if first is not None and last is not None and stride:
        count = Count.exactly(containers.range_length(first, last, stride))
    elif first is not None and first >= 0 and stride and stride > 0:
        count = as_count(stop).shifted(-first).divided(stride, round_up=True)
    return _counting(m, count, start, step, stop)


@models("itertools.count")
def _count(m: Machine, arguments: Arguments) -> Value:
    start, step = arguments.get_or("start", 0, Const(0)), arguments.get_or("step", 1, Const(1))
    return containers.as_iterator(m, _counting(m, ENDLESS, start, step))


@models("itertools.cycle")
def _cycle(m: Machine, arguments: Arguments) -> Value:
    source = _series(m, arguments)
    escape(m, containers.element_at(m, source, m.fresh()))
    return Series(ENDLESS, is_loader=source.is_loader)


@models("itertools.repeat")
def _repeat(m: Machine, arguments: Arguments) -> Value:
    escape(m, *arguments.positional[:1])
    times = arguments.get("times", 1)
    return Series(ENDLESS if times is None else as_count(times), defaults_of(times))


@models("builtins.enumerate")
@_lazy
def _enumerate(m: Machine, arguments: Arguments) -> Value:
    source = arguments.get("iterable", 0)
    start = arguments.get_or("start", 1, Const(0))
    series = _series(m, arguments)
    if source is None:
        return series

    def element(index: Value) -> Value:
        return Items((binary(m, "+", index, start), containers.element_at(m, series, index)))

    return replace(series, element=element)


@models("builtins.zip")
@_lazy
def _zip(m: Machine, arguments: Arguments) -> Value:
    parts = [containers.iterate(m, argument, arguments.site) for argument in arguments.positional]
    if not parts or arguments.more_positional:
        return Series(ANY)
    return Series(
        reduce(Count.minimum, (part.count for part in parts)),
        defaults_of(*parts),
        lambda index: Items(tuple(containers.element_at(m, part, index) for part in parts)),
        any(part.is_loader for part in parts),
    )


@models("itertools.chain", "itertools.product")
@_lazy
def _combined(m: Machine, arguments: Arguments) -> Value:
    parts = [containers.iterate(m, argument, arguments.site) for argument in arguments.positional]
    escape(m, *(containers.element_at(m, part, m.fresh()) for part in parts))
    if not parts or arguments.more_positional or arguments.keywords:
        return Series(ANY)
    counts = [part.count for part in parts]
    return Series(
        reduce(Count.__mul__ if arguments.callee == "itertools.product" else Count.__add__, counts), defaults_of(*parts)
    )


@models("itertools.islice")
@_lazy
def _islice(m: Machine, arguments: Arguments) -> Value:
    source, bounds = _series(m, arguments), arguments.positional[1:]
    if arguments.more_positional or not bounds:
        return Series(ANY)
    start, stop, step = (Const(0), bounds[0], Const(1)) if len(bounds) == 1 else (*bounds, Const(1))[:3]
    first, stride = 0 if is_none(start) else integer(start), 1 if is_none(step) else integer(step)
    count = source.count if is_none(stop) else source.count.minimum(as_count(stop))
    if first is None or not stride or stride < 0:
        return Series(Count(0, count.high), source.defaults | defaults_of(stop), is_loader=source.is_loader)
    return Series(
        count.shifted(-first).divided(stride, round_up=True),
        source.defaults | defaults_of(*bounds),
        lambda index: containers.element_at(
            m, source, binary(m, "+", binary(m, "*", index, Const(stride)), Const(first))
        ),
        source.is_loader,
    )


@models("tqdm.tqdm", "tqdm.tqdm_notebook", "rich.progress.track", "builtins.iter")
@_lazy
def _same(m: Machine, arguments: Arguments) -> Value:
    source = arguments.get("iterable", 0)
    if source is None or (arguments.callee == "builtins.iter" and len(arguments.positional) > 1):
        escape(m, *arguments.values())
        return m.fresh()
    return source if isinstance(source, Choice) else _series(m, arguments)


def rows_in(m: Machine, value: Value | None) -> Rows | None:
    held = value and containers.contents(m, value)
    return held if isinstance(held, Rows) and held.container != "dict" else None


@models(*within("builtins", "sorted reversed"))
def _reordered(m: Machine, arguments: Arguments) -> Value:
    if rows := rows_in(m, arguments.get("", 0)):
        rows.apply_key(m, arguments)
        return rows.as_list()
    series = _series(m, arguments)
    escape(m, containers.element_at(m, series, m.fresh()))
    if (key := arguments.get("key")) is not None and not is_none(key):
        loops.over(m, series, arguments.site, lambda element: calls.call(m, key, Arguments(arguments.site, [element])))
    return Series(series.count, series.defaults)


@models(*within("builtins", "map filter"))
def _applied(m: Machine, arguments: Arguments) -> Value | None:
    function, rows = arguments.get("", 0), rows_in(m, arguments.get("", 1))
    if function is None or rows is None or len(arguments.positional) != 2:
        return None
    gathered: list[Value | None] = [None]

    def apply(element: Value) -> None:
        made = element if is_none(function) else calls.call(m, function, Arguments(arguments.site, [element]))
        if arguments.callee == "builtins.filter":
            made = choose(m, truth(m, made), element, NONE)
        gathered[0] = rows.gathered(m, made, "generator")

    loops.over(m, rows.series(), arguments.site, apply)
    return gathered[0] or m.fresh()


class _AttributeGetter(Modelled):
    name: str
    site: Site

    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        owner = arguments.get("", 0)
        return objects.get_attribute(m, owner, self.name, self.site) if isinstance(owner, Results) else None


@models("operator.attrgetter")
def _attrgetter(m: Machine, arguments: Arguments) -> Value | None:
    name = text(arguments.get("", 0)) or ""
    return _AttributeGetter(name, arguments.site) if name.isidentifier() and len(arguments.values()) == 1 else None


@models("builtins.float")
def _float(m: Machine, arguments: Arguments) -> Value | None:
    is_an_amount = any(is_field(option) for value in arguments.positional for option in alternatives(value))
    return m.derived(arguments.callee, *arguments.positional) if is_an_amount else None


@models("numpy.array", "numpy.asarray", "torch.tensor")
def _array(m: Machine, arguments: Arguments) -> Value | None:
    rows = rows_in(m, arguments.get("", 0))
    return replace(rows, container="array") if rows else None


@models("builtins.sum", "math.fsum", "numpy.sum")
def _sum(m: Machine, arguments: Arguments) -> Value | None:
    if rows := rows_in(m, arguments.get("", 0)):
        rows.add_up(m, arguments.site)
        return m.fresh(origin=Origin.UNSEEN)
    if arguments.callee != "builtins.sum":
        return None
    items = containers.items_of(m, arguments.get("", 0))
    return None if items is None else reduce(partial(binary, m, "+"), items, arguments.get("start", 1) or Const(0))


@models(*within("builtins", "list tuple"))
def _list(m: Machine, arguments: Arguments) -> Value:
    def copy(source: Value) -> Value:
        if rows := rows_in(m, source):
            return rows.as_list()
        if (items := containers.items_of(m, source)) is not None:
            return containers.new_list(m, items)
        m.work(WorkKind.NONE if isinstance(source, ListObject) else WorkKind.CALL)  # It may run a generator.
        return containers.list_of(m, containers.iterate(m, source, arguments.site))

    return for_each_alternative(m, arguments.get_or("", 0, Items(())), copy)


@models("builtins.set", "weakref.WeakSet")
def _set(m: Machine, arguments: Arguments) -> Value | None:
    """An empty set is followed as a list, since objects register themselves in one."""
    return None if arguments.values() or arguments.more_positional else containers.new_list(m, [])


@models("builtins.len")
def _len(m: Machine, arguments: Arguments) -> Value:
    source = arguments.get("", 0) or Unknown()
    series = containers.measure(m, source, arguments.site)
    if isinstance(source, Unknown):
        return m.derived("len", source)
    return m.fresh() if series.count == ANY else from_count(series.count, series.defaults)
