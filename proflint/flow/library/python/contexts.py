"""`nullcontext` and `ExitStack`."""

from collections.abc import Callable, Iterator

from msgspec import field

from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Arguments, Cells, Items, Partial, Unknown, Value
from proflint.flow.interpreter import calls, control, managers
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.registry import models


class NullContext(Modelled):
    result: Value = field(default_factory=lambda: NONE)

    def parts(self) -> Iterator[Value]:
        yield self.result

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return {"__enter__": self.result, "__exit__": NONE}.get(name)


@models("contextlib.nullcontext")
def _null_context(m: Machine, arguments: Arguments) -> Value:
    return NullContext(arguments.get("enter_result", 0) or NONE)


@models("contextlib.suppress")
def _suppress(m: Machine, arguments: Arguments) -> Value:
    return NullContext()


class _Deferred(Modelled):
    """Runs when the stack closes, and is reported where it was pushed."""

    action: Callable[[Machine, Value, Site], Value]
    subject: Value
    site: Site

    def parts(self) -> Iterator[Value]:
        yield self.subject

    def call(self, m: Machine, arguments: Arguments) -> Value:
        return self.action(m, self.subject, self.site)


def _call_back(m: Machine, callback: Value, site: Site) -> Value:
    return calls.call(m, callback, Arguments(site))


class _ExitStack(Modelled):
    cells: Cells
    loop_depth: int
    is_followed = True

    def has_method(self, name: str) -> bool:
        return name == "close"

    def parts(self) -> Iterator[Value]:
        return iter(self.cells.ever_held)

    def expose(self) -> None:
        self.cells.exposed = True

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        first = arguments.get("cm", 0)
        if name == "__enter__":
            return self
        if name in ("__exit__", "close"):
            pending = m.narrow(self.cells.values["callbacks"])
            m.store.write(self.cells, "callbacks", Items(()))
            return control.for_each_alternative(m, pending, lambda each: self._unwind(m, each, arguments.site))
        if name == "enter_context" and first is not None:
            entered = managers.enter(m, first, arguments.site)
            self._push(m, _Deferred(managers.leave, first, arguments.site))
            return entered
        if name == "callback" and first is not None:
            callback = Partial(first, tuple(arguments.positional[1:]), arguments.keywords)
            self._push(m, _Deferred(_call_back, callback, arguments.site))
            return first
        return None

    def _push(self, m: Machine, callback: Value) -> None:
        if self.cells.exposed or len(m.loops) > self.loop_depth:
            escape(m, callback)
            return

        def pushed(callbacks: Value) -> Value:
            if isinstance(callbacks, Items):
                return Items((callback, *callbacks.items))
            escape(m, callback)
            return Unknown()

        pending = m.narrow(self.cells.values["callbacks"])
        m.store.write(self.cells, "callbacks", control.for_each_alternative(m, pending, pushed))

    def _unwind(self, m: Machine, callbacks: Value, site: Site) -> None:
        if not isinstance(callbacks, Items):
            escape(m, self)
            return
        for callback in callbacks.items:
            _call_back(m, callback, site)


@models("contextlib.ExitStack")
def _exit_stack(m: Machine, arguments: Arguments) -> Value:
    stack = _ExitStack(m.store.allocate(), len(m.loops))
    m.store.write(stack.cells, "callbacks", Items(()))
    return stack


@models("atexit.register")
def _at_exit(m: Machine, arguments: Arguments) -> Value | None:
    if not arguments.positional or arguments.more_positional or m.loops:
        return None
    callback, given = arguments.split_receiver()
    deferred = _Deferred(_call_back, Partial(callback, tuple(given.positional), given.keywords), arguments.site)
    m.store.write(m.at_exit, arguments.site, deferred)
    return callback
