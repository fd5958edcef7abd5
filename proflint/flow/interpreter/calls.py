"""Calls: into visible functions, into models of libraries, and into code that cannot be seen."""

import re
from functools import partial

from msgspec.structs import replace

from proflint.flow.domain.conditions import Gap, LoopId, Origin, Taint, has_gap, only_gaps
from proflint.flow.domain.hints import is_settings_name
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Arguments,
    Choice,
    Class,
    Const,
    DictObject,
    External,
    Function,
    Instance,
    Items,
    ListObject,
    Method,
    Partial,
    Scope,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    default_of_option,
    defaults_of,
    gaps,
    has_unseen_base,
    identity,
    inherits,
    integer,
    is_none,
    taint,
    text,
    with_gaps,
)
from proflint.flow.domain.work import WorkKind, work_of_function, work_of_method
from proflint.flow.footprint.summaries import is_abstract
from proflint.flow.interpreter import (
    containers,
    control,
    generators,
    managers,
    modules,
    objects,
    slicing,
    statements,
)
from proflint.flow.interpreter.escapes import GROWING_METHODS, escape, holds_a_profiler
from proflint.flow.interpreter.machine import Frame, Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.interpreter.reach import FOR_USERS
from proflint.source.data_files import is_data_path
from proflint.source.memory import remembered

_LAYER = re.compile(r"torch\.nn\.(?!Parameter|Buffer)[A-Z]\w+")


def call(m: Machine, callee: Value, arguments: Arguments) -> Value:
    result: Value | None = None
    if type(callee) is Method:
        return _call_unknown_method(m, callee, arguments)
    if isinstance(callee, External):
        arguments.callee = callee.name
        return m.library.call(m, callee, arguments)
    match callee:
        case Choice():
            return control.for_each_alternative(m, control.without(callee, is_none), lambda f: call(m, f, arguments))
        case Partial():
            merged = arguments.after(*callee.positional)
            merged.keywords = {**callee.keywords, **arguments.keywords}
            merged.more_keywords |= callee.more_keywords
            return call(m, callee.callee, merged)
        case Function() if "cached" in callee.flavours:
            result = _call_cached(m, callee, arguments)
        case Function():
            result = _call_function(m, callee, arguments)
        case Class():
            return (m.stand_in and m.stand_in(m, callee.code, arguments)) or objects.instantiate(m, callee, arguments)
        case Instance() if objects.defines(callee, "__call__"):
            return call_method(m, callee, "__call__", arguments)
        case Instance(cls=Class() as cls) if objects.defines(callee, "forward") and not has_unseen_base(cls):
            m.work(work_of_method("forward"))
            return call_method(m, callee, "forward", arguments)
        case Instance() if callee.cls and inherits(callee.cls, "contextlib.ContextDecorator"):
            return call_method(m, callee, "__call__", arguments)
        case Modelled():
            result = callee.call(m, arguments)
        case Unloaded():
            return slicing.call_unloaded(m, callee, arguments)
    return result or unseen(m, callee, arguments)


def call_method(m: Machine, receiver: Value, name: str, arguments: Arguments) -> Value:
    return call(m, objects.get_attribute(m, receiver, name, arguments.site), arguments)


def decorate(m: Machine, decorator: Value, subject: Value, arguments: Arguments) -> Value:
    """Applies a decorator. An unseen one is taken to hand a class back as it is: most only register it."""
    if isinstance(decorator, Unloaded) and m.frame.defining and slicing.is_followed(m, m.frame.defining):
        decorator = modules.resolve(m, decorator)
    result = call(m, decorator, arguments.after(subject))
    if isinstance(result, Unknown) and is_function(subject):
        return replace(result, is_wrapper=True)
    return subject if isinstance(subject, Class) and isinstance(result, Unknown) else result


def unseen(m: Machine, callee: Value, arguments: Arguments, name: str = "") -> Value:
    values = arguments.values()
    if settings := [value for value in values if value.is_loaded]:
        if gaps(callee) and slicing.is_followed(m, *settings):
            m.need(callee)
        escape(m, *settings, why=gaps(callee))
    if gaps(callee) and (holds_a_profiler(m, *values) or (name in GROWING_METHODS and slicing.has_a_hook(m, values))):
        m.need(callee)
    for path in m.checkpoints.values.keys() & map(identity, values) if m.checkpoints.values else ():
        m.store.write(m.checkpoints, path, Unknown())  # The call may rewrite the file.
    if m.seen.open_profilers > 0:
        m.seen.unknown_callees |= {source: arguments.site for source in gaps(callee) if isinstance(source, Gap)}
    escape(m, *([] if isinstance(callee, Unknown) else [callee]), *values)
    m.work(work_of_method("forward" if not name and getattr(callee, "is_module", False) else name))
    # What an unknown model returns is not worth a look at the model. What a method or a decorator returns is.
    is_telling = isinstance(callee, (Unknown, Unloaded)) and (name or any(map(is_function, values)))
    return unseen_result(m, callee if is_telling else NONE, arguments, name, callee)


def unseen_result(m: Machine, source: Value, arguments: Arguments, name: str = "", callee: Value = NONE) -> Unknown:
    """Knowing more of the arguments would tell nothing, so only the gaps of `source` carry over."""
    if work_of_method(name) and not (arguments.callee and work_of_function(arguments.callee) == WorkKind.NONE):
        m.act_unseen()
    if arguments.is_statement:
        if source is not NONE and work_of_method(name):
            m.change_unseen_state()
        return Unknown()
    values = arguments.values()
    found = _taint_of_result(name, taint(callee, *values), gaps(source), Origin.UNSEEN in taint(source), *m.loops)
    is_new = name[:1].isupper() or name == "load_from_checkpoint"
    is_module = type(callee) is External and bool(_LAYER.fullmatch(callee.name))
    return Unknown(found, is_settings_name(name), is_new, any(map(is_function, values)), is_module)


@remembered
def _taint_of_result(name: str, given: Taint, kept: Taint, is_from_unseen_code: bool, *loops: LoopId) -> Taint:
    found = (given - only_gaps(given)).union(kept, loops, objects.unknown_named(name).taint)
    return found - {Origin.UNSEEN} if has_gap(kept) and not is_from_unseen_code else found | {Origin.UNSEEN}


def is_function(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.is_wrapper
    if type(value) is Choice:
        return is_function(value.then) or is_function(value.otherwise)
    return type(value) is Function or type(value) is managers.Wrapped


def _call_unknown_method(m: Machine, method: Method, arguments: Arguments) -> Value:
    receiver, name = method.receiver, method.name
    if isinstance(receiver, Modelled):
        result = receiver.call_method(m, name, arguments)
    elif isinstance(receiver, (ListObject, DictObject)):
        result = containers.call_method(m, receiver, name, arguments)
    else:
        result = m.library.call_method(m, receiver, name, arguments)
    return result or unseen(m, method if isinstance(receiver, Instance) else receiver, arguments, name)


def _call_cached(m: Machine, function: Function, arguments: Arguments) -> Value | None:
    cache, key = function.scope.module.cells, (function.code, *map(identity, arguments.values()))
    is_known = key in cache.values
    # Only the first iteration runs it, and a loop's iterations are not told apart here.
    may_run = bool(m.loops) and isinstance(cache.values.get(key, Unknown()), Unknown)
    if may_run:
        escape(m, function, *arguments.values())
    result = cache.values[key] if is_known else _call_function(m, function, arguments)
    if result is None:
        return None
    result = control.without(m.narrow(result), lambda each: each is UNBOUND)
    m.store.write(cache, key, result)
    if function.code.definition:
        m.seen.cached[function.code.definition, result] = None
    if may_run or not all(isinstance(argument, (Const, Instance)) for argument in arguments.values()):
        escape(m, result)  # There is no telling which calls share it.
    return result


def _call_function(m: Machine, function: Function, arguments: Arguments) -> Value | None:
    definition = function.code.definition
    if definition and is_abstract(definition):
        return None
    if m.stand_in and (result := m.stand_in(m, function.code, arguments)):
        return result
    if definition and (result := m.library.call_helper(m, definition, arguments)):
        return result
    if definition and (result := slicing.answer(m, function, definition, arguments)):
        return result
    if definition in m.known.slice.routes and integer(arguments.keywords.get("world_size")) == 1:
        m.seen.is_alone = True  # A helper that is written for ranks is told that there is only one.
    # One decorator's wrapper can be entered for two different functions; that is no recursion.
    if (function.code, function.scope) in m.active or not slicing.is_affordable(m, function, arguments):
        return None
    if function.code.body.is_generator:
        if "contextmanager" not in function.flavours:
            return generators.start(m, function, arguments)
        return managers.GeneratorManager(function, arguments)
    return run_function(m, enter(m, function, arguments))


def enter(m: Machine, function: Function, arguments: Arguments) -> Frame:
    scope = Scope(m.store.allocate(), function.code, function.scope.document, function.scope)
    for name, value in _bind(m, function, arguments).items():
        m.store.write(scope.cells, name, objects.named_as(m, name, value))
    caller = None if arguments.site.statement is None else arguments.site
    return Frame(scope, function, caller, m.context_within(function.code, arguments.site.start))


def run_function(m: Machine, frame: Frame) -> Value:
    code = frame.scope.code
    m.seen.executed[code] = None

    def run_body() -> Value | None:
        if not (code.body.children or code.body.is_generator or code.body.has_finally):
            m.store.renew(frame.scope.cells)  # Nothing can read these variables once the call has returned.
        return statements.run_body(m, code.body.statements)

    with m.using(frame=frame, active=[*m.active, (code, frame.scope.parent)]):
        body = partial(control.landing, m, "return", run_body)
        return control.landing(m, "yield", body) if frame.on_yield else body()


def _bind(m: Machine, function: Function, arguments: Arguments) -> dict[str, Value]:
    positional, keywords = list(arguments.positional), dict(arguments.keywords)
    bound: dict[str, Value] = {}
    for parameter in function.code.parameters:
        name = parameter.name
        if parameter.kind == "*":
            is_open = arguments.more_positional
            bound[name] = containers.new_list(m, positional, Unknown()) if is_open else Items(tuple(positional))
            positional = []
        elif parameter.kind == "**":
            bound[name] = others = containers.new_dict(m, keywords, arguments.more_keywords)
            others.cells.gaps = arguments.gaps
        elif parameter.kind == "positional" and positional:
            bound[name] = positional.pop(0)
        elif name in keywords:
            bound[name] = keywords.pop(name)
        else:
            may_be_given = arguments.more_keywords or (arguments.more_positional and parameter.kind == "positional")
            # Whoever turns on a helper's profiling also gives it a name for the trace.
            may_be_given |= m.ignores_switches and text(function.defaults.get(name)) is not None
            bound[name] = (None if may_be_given else function.defaults.get(name)) or with_gaps(
                _unknown_argument(m, name), arguments.gaps
            )
    return bound


def _unknown_argument(m: Machine, name: str) -> Value:
    unknown = objects.unknown_named(name)
    return unknown if unknown.is_settings else m.fresh(unknown)


def with_unknown_arguments(m: Machine, callee: Value, function: Function | None, arguments: Arguments) -> Value:
    return call(m, callee, _unknown_arguments(function, arguments))


def as_entry_point(m: Machine, function: Function, receiver: Value | None = None) -> None:
    """Runs a function as its users would. A generator is run too, as if iterated to its end."""
    start = function.code.name_start
    given = Arguments(Site(function.scope.document, start, start), [receiver] if receiver else [])
    result = run_function(m, enter(m, function, _unknown_arguments(function, given)))
    m.seen.outlives_the_entry |= not receiver and any(isinstance(option, External) for option in alternatives(result))
    hand_to_users(m, *(option for option in alternatives(result) if option is not receiver))


def hand_to_users(m: Machine, *values: Value) -> None:
    m.seen.outlives_the_entry |= slicing.is_followed(m, *values)
    escape(m, *values, members=FOR_USERS)


def _is_usual(default: Value) -> bool:
    path = (default_of_option(default) or default).as_text()
    is_a_file = is_data_path(text(path) or "") or (path is not default and not is_none(path))
    return is_a_file or default.is_loaded or bool(defaults_of(default))


def _unknown_arguments(function: Function | None, given: Arguments) -> Arguments:
    """Anything may be passed, but a parameter's default counts if it is a number, an option's or a file's."""
    defaults = {name: each for name, each in (function.defaults if function else {}).items() if _is_usual(each)}
    return replace(given, keywords=defaults, more_positional=True, more_keywords=True, gaps=frozenset({Origin.CALLER}))
