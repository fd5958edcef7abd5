"""Lists, tuples and dictionaries, and what iterating a value gives."""

from collections.abc import Hashable, Sequence
from functools import partial

from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_TAINT, Origin, only_gaps
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.limits import MOST_ALTERNATIVES, MOST_ITEMS_KEPT
from proflint.flow.domain.settings import decides, settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    OTHER_KEYS,
    UNBOUND,
    Arguments,
    Choice,
    Const,
    DictObject,
    Instance,
    Items,
    Linear,
    ListObject,
    ProfilerClass,
    Series,
    Unknown,
    Value,
    alternatives,
    as_count,
    defaults_of,
    from_count,
    gaps,
    integer,
    is_none,
    is_scalar,
    length_of,
    taint,
    text,
    with_gaps,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, objects, uses
from proflint.flow.interpreter.arithmetic import binary, compare
from proflint.flow.interpreter.control import choose, for_each_alternative, without
from proflint.flow.interpreter.escapes import escape, put
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.timeline.tracked import Plan
from proflint.model.count import ANY, Count


def new_list(m: Machine, items: Sequence[Value] | None, length: Value | None = None) -> ListObject:
    """`items` is None if only the length is known."""
    result = ListObject(m.store.allocate(), len(m.loops))
    m.store.write(result.cells, "items", Unknown() if items is None else Items(tuple(items)))
    m.store.write(result.cells, "length", length or (Unknown() if items is None else Const(len(items))))
    return result


def list_of(m: Machine, series: Series) -> ListObject:
    return new_list(m, None, with_gaps(from_count(series.count, series.defaults), series.taint))


def new_dict(m: Machine, entries: dict[str, Value], has_other_keys: bool = False) -> DictObject:
    result = DictObject(m.store.allocate())
    for key, value in entries.items():
        m.store.write(result.cells, key, value)
    if has_other_keys:
        m.store.write(result.cells, OTHER_KEYS, Unknown())
    return result


def contents(m: Machine, value: Value) -> Value:
    """For a list whose items are known, those items. Anything else comes back as it is."""
    if not isinstance(value, ListObject):
        return value
    items, length = m.narrow(value.cells.values["items"]), m.narrow(length_of(value))
    if isinstance(items, Modelled):  # A loop over a library's series has filled it.
        return items
    return (
        items if all(isinstance(each, (Items, Const)) for each in alternatives(items) + alternatives(length)) else value
    )


def items_of(m: Machine, value: Value | None) -> tuple[Value, ...] | None:
    known = value and contents(m, value)
    return known.items if isinstance(known, Items) else None


def entries_of(m: Machine, value: Value) -> tuple[dict[str, Value], bool]:
    """The entries that have text keys, and whether there may be others."""
    if isinstance(value, Modelled) and (own := value.entries(m)):
        return own
    if isinstance(value, Choice) and DictObject in map(type, value.options):
        return _entries_of_either(m, value)
    if not isinstance(value, DictObject):
        escape(m, value)
        return {}, True
    entries = {key: m.narrow(entry) for key, entry in value.cells.values.items() if isinstance(key, str)}
    is_hedged = False
    for key, entry in list(entries.items()):
        if UNBOUND in alternatives(entry):
            escape(m, entry)
            entries[key] = Unknown(gaps(entry))
            if Origin.VERSION in taint(entry):  # A key that is there only for some releases is one that they take.
                del entries[key]
                is_hedged = True
        elif value.cells.exposed and isinstance(entry, (Const, Plan)) and not _outlasts_exposure(m, value, entry):
            entries[key] = Unknown(value.cells.gaps)
    return entries, is_hedged or OTHER_KEYS in value.cells.values


def _entries_of_either(m: Machine, value: Choice) -> tuple[dict[str, Value], bool]:
    """A key that one side surely lacks has no value to stand for that, and so counts among the others."""

    def of_side(side: Value, holds: bool) -> tuple[dict[str, Value], bool]:
        with m.using(assumed=m.assumed):
            m.assume(value.condition, holds)
            return entries_of(m, side)

    (first, is_first_open), (second, is_second_open) = of_side(value.then, True), of_side(value.otherwise, False)
    keys = [key for key in first | second if (key in first or is_first_open) and (key in second or is_second_open)]
    left_out = [entry for side in (first, second) for key, entry in side.items() if key not in keys]
    escape(m, *left_out)
    unknown = Unknown(gaps(value))
    entries = {key: choose(m, value.condition, first.get(key, unknown), second.get(key, unknown)) for key in keys}
    return entries, is_first_open or is_second_open or bool(left_out)


def _outlasts_exposure(m: Machine, holder: DictObject, entry: Const | Plan) -> bool:
    """Whether an entry still counts, although unseen code may have changed it or taken it out."""
    return (
        isinstance(entry, Const)
        and bool(entry.defaults)
        and not (settings_among(entry.defaults) and m.unexplored(holder.cells))
    )


def lose_track_of(m: Machine, *values: Value) -> None:
    """For when the program gets one of them as an unknown value."""
    escape(m, *values)
    m.seen.loose.update({part: None for part in reachable(values) if isinstance(part, DictObject) and part.is_loaded})


def measure(m: Machine, value: Value, site: Site) -> Series:
    """How long `value` is, without touching its elements."""
    series = _measure(m, value, site)
    with_gaps(series, NO_TAINT if isinstance(value, Choice) else gaps(value))
    return series


def _measure(m: Machine, value: Value, site: Site) -> Series:
    if isinstance(value, Series):
        return value.measure_again() if value.measure_again else value
    if isinstance(value, Choice):
        first, second = measure(m, value.then, site), measure(m, value.otherwise, site)
        is_loader = first.is_loader and second.is_loader
        # If nothing more can be learnt of one side, it is no use to look into the other.
        is_hopeless = any(each.count == ANY and not each.taint for each in (first, second))
        lacks = only_gaps(value.condition.taint).union(*(() if is_hopeless else (first.taint, second.taint)))
        return Series(
            first.count.hull(second.count), first.defaults | second.defaults, is_loader=is_loader, taint=lacks
        )
    if isinstance(value, Items):
        only = value.items[0] if len(value.items) == 1 else None
        settings = settings_among(defaults_of(*value.items))
        if only is None and all(text(item) for item in value.items):
            return Series(Count.exactly(len(value.items)), settings, partial(_one_of_some_texts, m))
        return Series(Count.exactly(len(value.items)), settings, None if only is None else lambda _: only)
    if isinstance(value, Modelled) and (series := value.series()):
        return series
    length: Value = Unknown()
    if isinstance(value, ListObject):
        length = m.narrow(length_of(value))
    elif isinstance(value, DictObject) and not entries_of(m, value)[1]:
        entries = value.cells.values.values()
        length = from_count(Count(sum(UNBOUND not in alternatives(entry) for entry in entries), len(entries)))
    elif isinstance(value, Instance) and objects.defines(value, "__len__") and not objects.defines(value, "__iter__"):
        length = calls.call_method(m, value, "__len__", Arguments(site))
    is_a_batch = isinstance(value, Unknown) and value.is_a_batch
    return Series(as_count(length), defaults_of(length), taint=gaps(length), is_a_batch=is_a_batch)


def _one_of_some_texts(m: Machine, index: Value) -> Value:
    """It follows the index, and not the loops around, since they all get the same texts."""
    return Unknown(taint(index)) if isinstance(index, Linear) else m.fresh()


def iterate(m: Machine, value: Value, site: Site) -> Series:
    """Like `measure`, for code that takes the elements: the objects among them go where they are not followed."""
    value = contents(m, value)
    series = measure(m, value, site)
    if series.element is None and not is_scalar(value):
        lose_track_of(m, *value.parts()) if isinstance(value, (ListObject, DictObject)) else escape(m, value)
    if isinstance(value, Instance):
        return Series(ANY)  # Iteration ends when `__getitem__` raises, whatever `__len__` says.
    if isinstance(value, ListObject) and len(value.typical) == 1 and (typical := next(iter(value.typical.values()))):
        return replace(series, element=lambda _: typical)
    return series


def as_iterator(m: Machine, series: Series, *sources: Value) -> Series:
    """A series that can be gone through only once, and that uses up its sources."""
    inherited = (cells for source in sources if isinstance(source, Series) for cells in source.iterators)
    return replace(series, iterators=(m.store.allocate(), *inherited))


def element_at(m: Machine, series: Series, index: Value) -> Value:
    if series.element:
        return series.element(index)
    return replace(m.fresh(), is_a_batch=series.is_loader or series.count.high is None)


def _key(value: Value) -> Hashable | None:
    return value.value if isinstance(value, Const) and decides(value.defaults) else None


def get_item(m: Machine, owner: Value, index: Value, site: Site) -> Value:
    if isinstance(owner, Choice):
        return for_each_alternative(m, owner, lambda each: get_item(m, each, index, site))
    items, position = items_of(m, owner), integer(index)
    if items is not None and position is not None and -len(items) <= position < len(items):
        return items[position]
    if isinstance(owner, Modelled) and (item := owner.item(m, index)):
        return item
    if isinstance(owner, DictObject) and _key(index) in owner.cells.values:
        entry = without(m.narrow(owner.cells.values[_key(index)]), lambda each: each is UNBOUND)
        if entry is not UNBOUND and not (owner.cells.exposed and is_scalar(entry)):
            return entry
    if isinstance(owner, DictObject) and not isinstance(index, Const) and not owner.cells.exposed:
        entries, has_other_keys = entries_of(m, owner)
        if not has_other_keys and len(entries) <= MOST_ALTERNATIVES and ProfilerClass in map(type, entries.values()):
            return _picked(m, entries, index)
    if isinstance(owner, Unknown) and isinstance(index, Const) and isinstance(index.value, str):
        return objects.unknown_attribute(m, owner, index.value)
    m.work(WorkKind.LIGHT)
    lose_track_of(m, *owner.parts()) if isinstance(owner, (ListObject, DictObject)) else escape(m, owner)
    return m.fresh(owner, index)


def _picked(m: Machine, entries: dict[str, Value], key: Value) -> Value:
    """Whichever entry of a table an unknown key picks."""
    *others, (_, result) = entries.items()
    for name, entry in others:
        result = choose(m, compare(m, "==", key, Const(name)), entry, result)
    return result


def get_slice(m: Machine, owner: Value, bounds: list[Value], site: Site) -> Value:
    if isinstance(owner, Modelled) and (part := owner.slice(m, bounds)):
        return part
    series = iterate(m, owner, site)
    numbers = [integer(bound) for bound in bounds]
    m.work(WorkKind.LIGHT)
    if any(number is None and not is_none(bound) for number, bound in zip(numbers, bounds, strict=True)):
        return m.fresh(owner, *bounds)
    defaults = series.defaults | defaults_of(*bounds)
    if series.count.exact is not None and numbers[2] != 0:
        return type(series)(Count.exactly(range_length(*slice(*numbers).indices(series.count.exact))), defaults)
    start, stop, step = numbers
    if stop is not None and stop >= 0 and (start or 0) >= 0 and step is None:
        return Series(Count(0, max(stop - (start or 0), 0)), defaults, taint=series.taint)
    return m.fresh(owner)


def range_length(start: int, stop: int, step: int) -> int:
    """`len(range(...))`, which overflows on huge ranges."""
    return max(0, -((start - stop) // step))


def set_item(m: Machine, owner: Value, index: Value, value: Value) -> None:
    if isinstance(owner, Modelled) and owner.assign_item(m, index, value):
        return
    if isinstance(owner, DictObject) and _key(index) is not None:
        uses.kept(m, value, "stored")
        put(m, owner, _key(index), value)
    else:
        escape(m, value, *(each for each in (owner, index) if not is_scalar(each)))
        if isinstance(owner, ListObject):
            m.store.write(owner.cells, "items", Unknown())
        elif isinstance(owner, DictObject):  # Any of its settings may be the one that is replaced.
            m.store.write(owner.cells, OTHER_KEYS, Unknown())
            for key, entry in list(owner.cells.values.items()):
                if owner.is_loaded or entry.is_loaded or settings_among(defaults_of(entry)):
                    escape(m, entry)
                    m.store.write(owner.cells, key, Unknown())
        elif isinstance(owner, Unknown) and (name := text(index)):
            objects.assign_setting(m, owner, name, value)
        elif isinstance(owner, Unknown):
            change_loose_settings(m, None)


def change_loose_settings(m: Machine, name: str | None) -> None:
    """For when the program assigns this key, or any, of something unknown."""
    for mapping in m.seen.loose:
        for key in [*mapping.cells.values, OTHER_KEYS] if name is None else mapping.cells.values.keys() & {name}:
            m.store.write(mapping.cells, key, Unknown())


def delete_item(m: Machine, owner: Value, index: Value) -> None:
    if not isinstance(owner, DictObject):
        set_item(m, owner, index, m.fresh())
    elif _key(index) is None:
        _lose_entries(m, owner)
    else:
        m.store.write(owner.cells, _key(index), UNBOUND)


def _lose_entries(m: Machine, target: DictObject) -> None:
    """Any of them may be gone."""
    escape(m, target)
    m.store.write(target.cells, OTHER_KEYS, Unknown())
    for key in target.cells.values.keys() - {OTHER_KEYS}:
        m.store.write(target.cells, key, UNBOUND)


def combine(m: Machine, symbol: str, left: Value, right: Value, site: Site) -> Value | None:
    """`+` and `*` on sequences, and `|` on dictionaries."""
    if symbol == "|" and isinstance(left, DictObject):
        merged = new_dict(m, *entries_of(m, left))
        update(m, merged, *entries_of(m, right))
        return merged
    if symbol == "*" and isinstance(right, (ListObject, Items)):
        left, right = right, left
    if not isinstance(left, (ListObject, Items)) or symbol not in "+*":
        return None
    first, second = items_of(m, left), items_of(m, right)
    if symbol == "+" and first is not None and second is not None and len(first + second) <= MOST_ITEMS_KEPT:
        return new_list(m, first + second)
    series = iterate(m, left, site)
    escape(m, *left.parts())
    if symbol == "*":
        return list_of(m, Series(series.count * as_count(right), series.defaults | defaults_of(right)))
    escape(m, *right.parts())
    other = iterate(m, right, site)
    return list_of(m, Series(series.count + other.count, series.defaults | other.defaults))


def update(m: Machine, target: DictObject, entries: dict[str, Value], has_other_keys: bool) -> None:
    if has_other_keys:
        overridable = {key: entry for key, entry in target.cells.values.items() if key not in entries}
        escape(m, *overridable.values())
        for key in [*overridable, OTHER_KEYS]:
            m.store.write(target.cells, key, Unknown())
    for key, entry in entries.items():
        put(m, target, key, entry)


def call_method(m: Machine, receiver: ListObject | DictObject, name: str, arguments: Arguments) -> Value | None:
    first = arguments.get("", 0)
    if isinstance(receiver, ListObject):
        if name in ("add", "remove", "discard") and _keeps_register(m, receiver, name, first):
            return NONE
        if name != "append" or first is None:
            escape(m, receiver)
            receiver.typical[None] = None
            m.store.write(receiver.cells, "items", Unknown())
            return None
        is_typical = isinstance(first, Modelled) and first.stands_for_many
        if items_of(m, receiver) != () and not receiver.typical:
            receiver.typical[None] = None  # It began with other items.
        receiver.typical[arguments.site.start] = first if is_typical else None
        _append(m, receiver, first)
        return NONE
    if name == "update":
        if first is not None:
            update(m, receiver, *entries_of(m, first))
        update(m, receiver, arguments.keywords, arguments.more_keywords)
        return NONE
    if name == "copy":
        return new_dict(m, *entries_of(m, receiver))
    if name in ("get", "pop") and first is not None and isinstance(key := _key(first), str):
        entries, has_other_keys = entries_of(m, receiver)
        if name == "pop":
            m.store.write(receiver.cells, key, UNBOUND)
        return entries.get(key) or (m.fresh(receiver) if has_other_keys else arguments.get("", 1) or NONE)
    if name == "setdefault" and first is not None and isinstance(key := _key(first), str):
        return _set_default(m, receiver, key, arguments.get("", 1) or NONE)
    if name == "items" and (pairs := _profiler_options(m, receiver)):
        return pairs
    if name in ("items", "keys", "values"):
        return iterate(m, receiver, arguments.site)
    if name in ("pop", "popitem", "clear"):
        _lose_entries(m, receiver)
    update(m, receiver, {}, has_other_keys=True)
    return None


def _profiler_options(m: Machine, table: DictObject) -> Items | None:
    """The pairs of a dictionary that holds a schedule, so that a loop which copies them can be followed."""
    if table.cells.exposed or not all(isinstance(key, str) for key in table.cells.values):
        return None
    entries, has_other_keys = entries_of(m, table)
    if has_other_keys or Plan not in map(type, entries.values()):
        return None
    return Items(tuple(Items((Const(key), entry)) for key, entry in entries.items()))


def _keeps_register(m: Machine, register: ListObject, method: str, member: Value | None) -> bool:
    """Adds an object to a set, or takes one from a set or a list. False if there is no telling what it then holds."""
    items = items_of(m, register)
    if items is None or type(member) is not Instance or len(m.loops) > register.loop_depth:
        return False
    others = tuple(item for item in items if item is not member)
    items = (*others, member) if method == "add" else others
    put(m, register, "items", Items(items))
    m.store.write(register.cells, "length", Const(len(items)))
    return True


def _set_default(m: Machine, target: DictObject, key: str, default: Value) -> Value:
    """Where unknown settings may have the key, the default is taken to apply: it is what the author has written."""
    present = m.narrow(target.cells.values.get(key, UNBOUND))
    if present is UNBOUND and OTHER_KEYS in target.cells.values and not isinstance(default, Plan):
        default = m.fresh(target) if is_scalar(default) else choose(m, m.fresh_condition(), default, m.fresh(target))
    value = for_each_alternative(m, present, lambda each: default if each is UNBOUND else each)
    put(m, target, key, value)
    if present is UNBOUND and OTHER_KEYS in target.cells.values and isinstance(default, Plan):
        default.assumption = f"`{key}` is not among the options that are passed in"
    return value


def _append(m: Machine, receiver: ListObject, item: Value) -> None:
    def extended(items: Value) -> Value:
        if isinstance(items, Items) and len(m.loops) <= receiver.loop_depth and len(items.items) < MOST_ITEMS_KEPT:
            return Items((*items.items, item))
        escape(m, items, item)
        return Unknown(recipe=("append", (items, item)))

    values = receiver.cells.values
    uses.kept(m, item, "stored")
    put(m, receiver, "items", for_each_alternative(m, m.narrow(values["items"]), extended))
    if not isinstance(values["length"], Unknown):
        m.store.write(receiver.cells, "length", binary(m, "+", m.narrow(values["length"]), Const(1)))
