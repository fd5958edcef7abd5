"""Reads the source for what a run cannot show: why a profiler was not started, and whether a step may still come."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proflint.flow.domain.hints import is_rank_name
from proflint.flow.domain.site import Site
from proflint.runtime.watch.sites import Sites, enclosing_loop
from proflint.syntax import ir

_MOST_CALLERS = 3
_COUNTER = re.compile(r"(^|_)(step|step_num|iter|iteration|idx|index|epoch)$")
_SETTING = re.compile(r"prof|start|begin|first|trace|args|cfg|conf")
_OFF = r"""['"]?(-1|None|(float\(['"]|math\.)inf|sys\.maxsize)\b"""


@dataclass(frozen=True)
class _Call:
    call: ir.Call
    site: Site
    function: ir.Code

    @property
    def receiver(self) -> str:
        return ir.last_name(self.call.callee.owner) if isinstance(self.call.callee, ir.Attribute) else ""


def _calls(sites: Sites) -> list[_Call]:
    return [_Call(*each) for each in sites.calls()]


def _name_given(creation: Site) -> str:
    """The variable or attribute that the statement which builds a profiler puts it in."""
    statement = creation.statement
    if isinstance(statement, ir.With):
        items = (item for item in statement.items if item.manager.start <= creation.start < item.end)
        return next((ir.last_name(item.target) for item in items if item.target), "")
    if not isinstance(statement, ir.Assign):
        return ""
    target, value = statement.targets[0], statement.value
    if isinstance(target, ir.Display) and isinstance(value, ir.Display):
        pairs = zip(target.items, value.items, strict=False)
        target = next((name for name, item in pairs if item.start <= creation.start < item.end), target)
    return ir.last_name(target)


def _names_given(creation: Site) -> set[str]:
    """Also by the callers of a function that returns it."""
    for site in creation.call_stack():
        if not isinstance(site.statement, ir.Leave):
            return {_name_given(site)} - {""}
    return set()


def may_be_stepped_later(creation: Site, sites: Sites) -> bool:
    """Whether some code may step the profiler in a loop, though less often than the optimizer."""
    names, calls = _names_given(creation), _calls(sites)
    if not names:
        return not isinstance(creation.statement, ir.With) or creation.caller is not None
    builders = {each.function for each in calls if each.site.statement is creation.statement}
    for each in calls:
        if any(ir.last_name(argument.value) in names for argument in each.call.arguments):
            return True
        is_step = each.call.name == "step" and (each.receiver in names or "prof" in each.receiver.lower())
        if is_step and (each.function not in builders or enclosing_loop(each.site)):
            return True
    return False


def loop_that_never_ran(creation: Site, sites: Sites) -> Site | None:
    """For a profiler that was never stepped: a loop beside it that would have stepped it in any whole iteration."""
    names, calls = _names_given(creation), _calls(sites)
    builders = {each.function for each in calls if each.site.statement is creation.statement}
    held = {site.text for site, _ in _guards(creation)}
    for each in calls:
        loop = each.site.statement and each.site.statement.parent
        if each.call.name != "step" or each.receiver not in names or each.function not in builders:
            continue
        if isinstance(loop, ir.For | ir.While) and creation.start < loop.start:
            header = Site(each.site.document, loop.start, loop.header_end, loop, creation.caller)
            skips = any(isinstance(part, ir.Leave) and part.kind == "continue" for part in ir.within(loop))
            if not skips and all(site.text in held for site, _ in _guards(header)):
                return header
    return None


def unreached_start(creation: Site, sites: Sites, command: Sequence[str]) -> Site | None:
    """For a profiler that was never started: the test of a step number that kept it so.

    None if anything else may have, such as a flag, since that is how a program switches profiling off.
    """
    if "-1" in (word.rpartition("=")[2] for word in command):
        return None
    names, calls = _names_given(creation), _calls(sites)
    starts = [each for each in calls if each.call.name in ("start", "__enter__") and each.receiver in names]
    held = {test.text for site in creation.call_stack() for test, _ in _guards(site)}
    counters = {name for each in calls for name in _counters_around(each.site)}
    found = None
    for start in starts:
        guards = [(site, test) for site, test in _guards_through_callers(start, calls) if site.text not in held]
        by_step = [site for site, test in guards if _tests_a_counter(test, site, counters)]
        others = [test for site, test in guards if site not in by_step and not _usually_holds(test, names)]
        if others or not by_step:
            return None
        found = found or by_step[0]
    return found


def _guards_through_callers(start: _Call, calls: list[_Call]) -> Iterator[tuple[Site, ir.Expr]]:
    level = [start]
    for _ in range(_MOST_CALLERS):
        yield from (guard for each in level for guard in _guards(each.site))
        functions = {each.function.name for each in level}
        level = [each for each in calls if each.call.name in functions and each not in level]


def _guards(site: Site) -> Iterator[tuple[Site, ir.Expr]]:
    """Each single test on the way to a site, those of earlier exits included."""
    statement = site.statement
    while statement is not None:
        earlier = statement.siblings[: statement.siblings.index(statement)] if statement in statement.siblings else []
        exits = [each for each in earlier if isinstance(each, ir.If) and isinstance(each.body[-1], ir.Leave)]
        for branch in [*exits, *([statement.parent] if isinstance(statement.parent, ir.If) else [])]:
            for test in _single_tests(branch.test):
                place = Site(site.document, test.start, test.end, branch)
                if "__name__" not in place.text:
                    yield place, test
        statement = statement.parent


def _single_tests(test: ir.Expr) -> Iterator[ir.Expr]:
    if isinstance(test, ir.Logical):
        yield from (*_single_tests(test.left), *_single_tests(test.right))
    elif isinstance(test, ir.Unary) and test.operator == "not":
        yield from _single_tests(test.operand)
    else:
        yield test


def _counters_around(site: Site) -> Iterator[str]:
    statement = site.statement
    while statement is not None:
        if isinstance(statement, ir.For):
            yield from (ir.last_name(each) for each in ir.within(statement.target))
        yield from (ir.last_name(each.target) for each in statement.siblings if isinstance(each, ir.AugmentedAssign))
        statement = statement.parent


def _names_in(test: ir.Expr) -> list[ir.Part]:
    """Without the owners of attributes."""
    owners = {each.owner for each in ir.within(test) if isinstance(each, ir.Attribute)}
    return [each for each in ir.within(test) if ir.last_name(each) and each not in owners]


def _tests_a_counter(test: ir.Expr, site: Site, counters: set[str]) -> bool:
    """Against a bound for which the file knows no value that means never."""
    if not isinstance(test, ir.Compare) or any(operator.startswith("is") for operator, _ in test.comparisons):
        return False
    bounds = [
        name
        for each in _names_in(test)
        if (name := ir.last_name(each)) not in counters
        and not (_COUNTER.search(name) and not _SETTING.search(ir.dotted(each).lower()))
    ]
    patterns = (rf"{name.replace('_', '[-_]')}\b(.*(=|,|\belse)|\s*[=:])\s*{_OFF}" for name in bounds)
    return len(bounds) < len(_names_in(test)) and not any(re.search(each, site.document.text) for each in patterns)


def _usually_holds(test: ir.Expr, names: set[str]) -> bool:
    """A test for the profiler itself, or for the first rank."""
    if isinstance(test, ir.Compare) and isinstance(other := test.comparisons[0][1], ir.Constant):
        subject = test.left.name if isinstance(test.left, ir.Call) else ir.last_name(test.left)
        return (subject in names and other.value is None) or (is_rank_name(subject) and other.value == 0)
    return ir.last_name(test) in names
