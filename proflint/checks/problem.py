"""What a check reports, before it is placed in a file that was asked for."""

from msgspec import Struct, field

from proflint.finding import Edit, Finding, Fix, Related, Severity
from proflint.flow.domain.site import Site
from proflint.flow.timeline.claims import Claim
from proflint.flow.timeline.tracked import Profiler
from proflint.source.document import Document
from proflint.syntax import ir


class Repair(Struct, frozen=True):
    title: str
    document: Document
    edits: list[tuple[int, int, str]]
    safe: bool = True
    """Whether it is the one sensible edit. It stays safe only if its claims hold and it brings no new finding."""
    claims: tuple[Claim, ...] = ()
    moves_the_window: bool = False
    """Whether it changes when the profiler steps or stops, and so when its handler runs."""


class Problem(Struct, kw_only=True):
    rule: str
    severity: Severity
    site: Site
    message: str
    effect: str
    help: str
    raises: bool = False
    """Whether the program ends in an exception or a crash."""
    rests_on_a_choice: bool = False
    """Whether it arises only for some settings, which the program may refuse."""
    label: str = ""
    steps: str = ""
    related: list[tuple[Site, str]] = field(default_factory=list)
    other_callers: list[Site] = field(default_factory=list)
    """The calls in other scripts that lead to the same problem."""
    repair: Repair | None = None
    about: list[Profiler] = field(default_factory=list)
    """The profilers whose other problems this one may explain."""
    explains: frozenset[str] | None = None
    """The rules that may follow from it, where they are not those that are usual for its rule."""
    outlasts: frozenset[str] = frozenset()
    """Rules that it often follows from, but whose remedy leaves this one as it is."""
    causes: frozenset[str] = frozenset()
    """The rules whose findings hide it, if they are selected."""
    habit: str = ""
    """Names the mistake, if all its copies in a file are one finding."""

    def placements(self) -> list[tuple[str, Finding]]:
        """The finding as it stands at each place that it involves: first the line to change, then the nearest."""
        routes = [
            (call, "through this call") for site, _ in self.related for call in site.call_stack() if call is not site
        ]
        routes += [(caller, "through this call") for caller in self.other_callers]
        places = [(call, self.label if call is self.site else "through this call") for call in self.site.call_stack()]
        return [(str(site.document.file), self.at(site, label)) for site, label in [*places, *self.related, *routes]]

    def at(self, anchor: Site, label: str) -> Finding:
        related = self.related if anchor is self.site else [(self.site, self.label or "it happens here"), *self.related]
        places = {site.location: note for site, note in related if site.location != anchor.location}
        return Finding(
            self.rule,
            self.severity,
            anchor.location,
            self.message,
            self.help,
            self.effect,
            label,
            self.steps,
            tuple(Related(location, note) for location, note in places.items()),
            self._fix(anchor.document),
            _header(anchor),
        )

    def _fix(self, document: Document) -> Fix | None:
        repair = self.repair
        if repair is None or repair.document.file != document.file:
            return None
        edits = (
            Edit(document.locate(start, end), text.replace("\n", document.newline)) for start, end, text in repair.edits
        )
        return Fix(repair.title, tuple(edits), repair.safe)


def _header(site: Site) -> tuple[int, int] | None:
    if site.statement is None:
        return None
    header = site.document.locate(site.statement.start, site.statement.header_end)
    return header.line, header.end_line


def beside(site: Site, other: Site) -> Site:
    """`site`, or the call that leads to it, in the innermost function that also leads to `other`."""
    frames = {call.caller for call in other.call_stack()}
    return next((call for call in site.call_stack() if call.caller in frames), site)


def guard_around(site: Site, loop: Site) -> Site | None:
    """The test of the innermost `if` between a loop and a place in it."""
    for call in site.call_stack():
        for statement in ir.enclosing(call.statement and call.statement.parent):
            if statement is loop.statement:
                return None
            if isinstance(statement, ir.If):
                return Site(call.document, statement.test.start, statement.test.end, statement, call.caller)
    return None


def names_in(*parts: ir.Part) -> set[str]:
    """The dotted names that they read, and do not call."""
    nodes = list(ir.within(*parts))
    partial = [node.owner for node in nodes if isinstance(node, ir.Attribute)]
    partial += [node.callee for node in nodes if isinstance(node, ir.Call)]
    return {ir.dotted(node) for node in nodes if node not in partial} - {""}
