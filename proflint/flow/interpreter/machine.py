"""The state of the abstract interpreter. The modules beside this one are functions over it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Set
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from msgspec import Struct, field

from proflint.flow.configs.files import ConfigFiles
from proflint.flow.domain import conditions
from proflint.flow.domain.conditions import (
    NO_TAINT,
    Assumed,
    Atom,
    Both,
    Condition,
    Constraint,
    Constraints,
    Doubt,
    Gap,
    Guard,
    LoopId,
    NothingRaised,
    Origin,
    Source,
    Taint,
)
from proflint.flow.domain.finder import Finder
from proflint.flow.domain.launch import LaunchRun
from proflint.flow.domain.overriding import Overriding
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Changes, Mark, Store
from proflint.flow.domain.values import (
    Arguments,
    Bounded,
    Cells,
    Choice,
    Class,
    Const,
    DictObject,
    Function,
    Instance,
    ListObject,
    Scope,
    Unknown,
    Value,
    gaps,
    identity,
    is_code,
    taint,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.footprint.dotted_names import DottedNames
from proflint.flow.footprint.footprints import Footprints
from proflint.flow.footprint.slice import Slice
from proflint.flow.footprint.summaries import Summary, gap_of
from proflint.flow.interpreter.models import Library
from proflint.flow.references.index import Index
from proflint.flow.references.lookup import References
from proflint.flow.timeline.events import (
    Budget,
    Event,
    EventKind,
    Label,
    Node,
    Record,
    SkippedCall,
    Thread,
    Use,
    UseKind,
    Work,
)
from proflint.flow.timeline.tracked import LightningProfiler, Profiler
from proflint.model.count import Count
from proflint.source.document import Document
from proflint.syntax import ir
from proflint.syntax.facts import Definition

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from proflint.flow.interpreter.probing import Probe


@cache
def _more_work(done: WorkKind, more: WorkKind) -> Work:
    return Work(work=done | more)


def _is_data(value: Value) -> bool:
    """A closure holds what it uses. Other code only names it."""
    return not is_code(value) or value.code.definition is None


class PathEnds(Exception):
    """Nothing after this point runs."""


class Target(Struct, eq=False):
    """A place that jumps can reach, with how things stood when it was set up."""

    label: Label
    mark: Mark
    path_length: int


class Departure(Struct, eq=False):
    """A jump that has not landed yet."""

    target: Target
    guard: Guard
    changes: Changes
    assumed: Assumed
    value: Value
    suspends: bool


class Remainder(Struct, eq=False):
    """Part of what a suspended generator has left to run: some statements, or a cleanup."""

    run: Callable[[], Value | None]
    is_cleanup: bool


class Frame(Struct, eq=False):
    scope: Scope
    function: Function | None = None
    caller: Site | None = None
    context: int = 0
    """Stands for the chain of calls that led here."""
    statement: ir.Stmt | None = None
    defining: Class | None = None
    """The class whose body this is."""
    targets: dict[str, Target] = field(default_factory=dict)
    caught: frozenset[str] = frozenset()
    remainders: list[Remainder] = field(default_factory=list)
    on_yield: Callable[[Value, Site], None] | None = None


class Labelled(NamedTuple):
    """A model that Lightning's profiler has hooked, and what was known as its hook was called."""

    profiler: LightningProfiler
    model: Value
    constraints: Constraints
    rounds: Count | None
    """For a hook that first comes before any batch has run, how often it comes."""


StandIn = Callable[["Machine", ir.Code, Arguments], Value | None]
Holder = tuple[int, Hashable]
"""So many scopes out, the object in a variable or, for None, the variables themselves."""


class Carried(Struct):
    """A cell that a loop changes."""

    holder: Holder | Cells
    key: Hashable
    stride: int | None
    start: Value


class Knowledge(Struct, frozen=True):
    """What all runs in a project share."""

    index: Index
    references: References
    footprints: Footprints
    slice: Slice
    library: Library
    names: DottedNames
    configs: ConfigFiles


class Observations(Struct, eq=False):
    """What a pass gathers besides its nodes."""

    records: list[Record] = field(default_factory=list)
    profilers: dict[Hashable, Profiler] = field(default_factory=dict)
    executed: dict[ir.Code, None] = field(default_factory=dict)
    shared: set[Profiler] = field(default_factory=set)
    published: dict[tuple[Scope | Class, str, Value], None] = field(default_factory=dict)
    """The objects that were stored in globals and class attributes."""
    cached: dict[tuple[Definition, Value], None] = field(default_factory=dict)
    """What functions have returned that give all their callers the same object."""
    built_for_users: list[Instance] = field(default_factory=list)
    """The objects of classes that were run with no user in sight."""
    reached_calls: set[ir.Call] = field(default_factory=set)
    calls: Counter[Hashable] = field(default_factory=Counter)
    """By what they were followed for."""
    needs: set[Source] = field(default_factory=set)
    """The gaps in values that a verdict may hang on."""
    skipped: list[SkippedCall] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list)
    """Those of the skipped calls."""
    unknown_callees: dict[Gap, Site] = field(default_factory=dict)
    texts_used: set[Hashable] = field(default_factory=set)
    texts_handed_on: dict[Hashable, set[LoopId]] = field(default_factory=dict)
    """Like `texts_used`, for those that a call was given, with the loops around such calls."""
    outlives_the_entry: bool = False
    """Whether something that is followed is returned, or kept in a global or an object."""
    within_helpers: set[str] = field(default_factory=set)
    """The files of what was passed over inside functions that were themselves run only because they were asked for."""
    signalling: set[Profiler] = field(default_factory=set)
    """The profilers whose trace handler may change an object that is not followed."""
    acting: set[Profiler] = field(default_factory=set)
    """The profilers whose trace handler calls code that is not known to be harmless."""
    too_costly: set[Profiler] = field(default_factory=set)
    default_pool: Thread | None = None
    open_profilers: int = 0
    """Above zero while one may be running."""
    is_distributed: bool = False
    may_spawn_several: bool = False
    is_alone: bool = False
    """Whether it has made a process group of one."""
    changes_folder: bool = False
    moves_files: bool = False
    """Whether it moves or copies files that it does not name one by one."""
    loose: dict[DictObject, None] = field(default_factory=dict)
    """The mappings of settings that some unknown value may be."""
    settings_read: int = 0
    calls_by_name: bool = False
    """Whether code of the project was imported by a string, which no footprint follows."""
    loaded: list[Scope] = field(default_factory=list)
    """The modules of the project that the pass could read."""
    flips: set[Constraint] = field(default_factory=set)
    """The constraints that hold only if a constant in the source is changed."""
    switches: dict[Value, Unknown] = field(default_factory=dict)
    carried: dict[tuple[int, int], list[Carried] | None] = field(default_factory=dict)
    """By context and place, what a loop was last found to take from one iteration to the next."""


class _Settings(TypedDict, total=False):
    frame: Frame
    seen: Observations
    departures: list[Departure]
    path: list[Condition]
    assumed: Assumed
    loops: list[LoopId]
    active: list[tuple[ir.Code, Scope | None]]
    ignores_switches: bool
    is_trial: bool
    is_in_a_try: bool
    caught: frozenset[str]
    is_importing: bool
    expects_failure: bool
    is_hedged: bool
    handling: Profiler | None
    thread: Thread | None
    labelled: Labelled | None
    probe: Probe | None
    stand_in: StandIn | None


class Machine:
    def __init__(self, known: Knowledge, demanded: Set[Gap], document: Document, code: ir.Code) -> None:
        self.known, self.library = known, known.library
        self.home = str(document.file)
        self.demanded = demanded
        """What an earlier run passed over, and turned out to need."""
        self.launch: LaunchRun | None = None
        self.is_importing = False
        self.passed_over_by_imports: set[Gap] = set()
        self.profiler_finder = Finder(attrgetter("is_profiler"))
        self.followed_finder = Finder(self._is_followed)
        self.holder_finder = Finder(attrgetter("is_profiler"), _is_data)
        self.store = Store(self.profiler_finder, self.holder_finder, self.followed_finder)
        self.frame = Frame(Scope(self.store.allocate(), code, document, None))
        self.modules: dict[str, Scope | None] = {}
        self.import_effects: dict[Scope, list[Node]] = {}
        self.definitions: dict[ir.Code, Function | Class] = {}
        self.ignores_switches = False
        """Whether constants in guards count as unknown, to reach a profiler behind `PROFILE = False`."""
        self.open_globals: Mapping[tuple[str, str], Doubt] = {}
        """By file and name, the globals that code which is not run may change."""
        self.thread_locals: set[Cells] = set()
        """The objects of whose attributes each thread has its own."""
        self.is_scouting = False
        """Whether the pass only asks if a profiler is built, and trusts unseen code to change no setting."""
        self.at_exit = self.store.allocate()
        """By the place that registered it, what runs when the program ends."""
        self.seen = Observations()
        self.output: list[Node] = []
        self.departures: list[Departure] = []
        self.path: list[Condition] = []
        self.assumed: Assumed = {}
        self.setting_cells = self.store.allocate()
        """By unknown settings object and name, what the program itself has assigned there."""
        self.checkpoints = self.store.allocate()
        """By path, how far a Trainer had come when the program saved it there."""
        self.loops: list[LoopId] = []
        self.active: list[tuple[ir.Code, Scope | None]] = []
        self.is_trial = False
        """Whether this pass over a loop only looks for what the loop changes."""
        self.is_in_a_try = False
        self.caught: frozenset[str] = frozenset()
        """The exceptions that this function or any of its callers catches here."""
        self.expects_failure = False
        self.is_hedged = False
        """Whether a missing attribute is provided for here."""
        self.handling: Profiler | None = None
        """The profiler whose `on_trace_ready` is running."""
        self.thread: Thread | None = None
        self.labelled: Labelled | None = None
        self.probe: Probe | None = None
        self.stand_in: StandIn | None = None
        """In a rehearsal, it answers the calls into the slice."""
        self.budgets: dict[ir.Stmt | None, Budget] = {}
        """By the loop over batches that they end."""
        self.tracks_objects = False
        """Whether any profiler exists yet. Until then, no value needs searching for one."""
        self._derived: dict[Hashable, Unknown] = {}
        self._exclusions: dict[Hashable, dict[Hashable, Condition]] = {}
        """By the key of one side of a pair that was ruled out, and the pair's key, the other side."""
        self._contexts: dict[Hashable, int] = {}

    def using(self, **settings: Unpack[_Settings]) -> Overriding:
        return Overriding(self, settings)

    def _is_followed(self, value: Value) -> bool:
        return value.is_followed or (is_code(value) and self.known.slice.holds(value.code))

    def site(self, start: int, end: int) -> Site:
        return Site(self.frame.scope.document, start, end, self.frame.statement, self.frame.caller)

    def context_within(self, *key: Hashable) -> int:
        return self._contexts.setdefault((self.frame.context, *key), len(self._contexts) + 1)

    def fresh(self, *sources: Value, origin: Origin | None = None) -> Unknown:
        """A value that may be different each time this point is reached."""
        found = taint(*sources) if sources else NO_TAINT
        if self.loops and not found.issuperset(self.loops):
            found = found.union(self.loops)
        return Unknown(found if origin is None or origin in found else found | {origin})

    def fresh_condition(self) -> Atom:
        return Atom(object(), frozenset(self.loops))

    def derived(
        self, operation: Hashable, *operands: Value, origin: Origin | None = None, is_settings: bool = False
    ) -> Unknown:
        """The result of a pure operation: the same value whenever the operands are."""
        if self.loops and Bounded in map(type, operands):
            return self.fresh(*operands, origin=origin)  # A range does not say which loops it follows.
        key = (operation, *map(identity, operands))
        if (result := self._derived.get(key)) is None:
            found = taint(*operands)
            result = Unknown(found if origin is None else found | {origin}, is_settings, recipe=(operation, operands))
            self._derived[key] = result
        return result

    def assume(self, condition: Condition, holds: bool = True) -> None:
        for constraint in conditions.implied(condition, holds):
            subject, key = constraint[0], constraint[0].key
            self.assumed = {**self.assumed, key: constraint}
            if type(subject) is Both and len(subject.leaves) == 2:
                self._exclusions.setdefault(subject.left.key, {})[key] = subject.right
                self._exclusions.setdefault(subject.right.key, {})[key] = subject.left
            # Of two things that do not both hold, one rules out the other.
            if others := self._exclusions.get(key if constraint[1] else (key,)):
                for pair, other in others.items():
                    if pair in self.assumed and self.decide(other) is other:
                        self.assume(other, False)

    def decide(self, guard: Guard) -> Guard:
        if type(guard) is Atom:
            return self.assumed[guard.key][1] if guard.key in self.assumed else guard
        if isinstance(guard, bool) or self.assumed.keys().isdisjoint(conditions.keys_in(guard)):
            return guard
        return conditions.decide(guard, self._known)

    def _known(self, condition: Condition) -> bool | None:
        constraint = self.assumed.get(condition.key)
        return None if constraint is None else constraint[1]

    @property
    def constraints(self) -> Constraints:
        """That nothing has raised so far guards nothing."""
        return tuple(
            [
                constraint
                for key, constraint in self.assumed.items()
                if type(key) is not NothingRaised or not constraint[1]
            ]
        )

    def as_switch(self, constant: Const) -> Unknown:
        """From its first test on, the constant is unknown wherever it is read: it may also be a count or an option."""
        return self.seen.switches.setdefault(constant, Unknown())

    def narrow(self, value: Value) -> Value:
        """Drops the alternatives that the guards on the way here rule out."""
        if type(value) is not Choice:
            return self.seen.switches.get(value, value) if type(value) is Const else value
        decided = self.decide(value.condition)
        if type(decided) is bool:
            return self.narrow(value.then if decided else value.otherwise)
        then, otherwise = self.narrow(value.then), self.narrow(value.otherwise)
        unchanged = then is value.then and otherwise is value.otherwise
        return value if unchanged else Choice(value.condition, then, otherwise)

    def emit(self, *nodes: Node) -> None:
        for node in nodes:
            if type(node) is Work:
                self.work(node.work)
            else:
                self.output.append(node)

    def work(self, work: WorkKind) -> None:
        output = self.output
        if output and type(output[-1]) is Work:
            output[-1] = _more_work(output[-1].work, work)
        elif work:
            output.append(_more_work(work, work))

    def event(
        self, kind: EventKind, profiler: Profiler, arguments: Arguments, method: str = "", path: Value | None = None
    ) -> None:
        self.seen.open_profilers += {"start": 1, "stop": -1 if method == "__exit__" else 0}.get(kind, 0)
        self.output.append(
            Event(kind, profiler, arguments, method, self.constraints, path, self.expects_failure, thread=self.thread)
        )

    def act_unseen(self) -> None:
        if self.handling is not None:
            self.seen.acting.add(self.handling)

    def change_unseen_state(self) -> None:
        if self.handling is not None:
            self.seen.signalling.add(self.handling)

    def pass_over(self, gap: Gap) -> None:
        if self.demanded and gap.file != self.home and gap.file not in self.seen.within_helpers:
            helpers = (code for code, _ in self.active if code.definition and code.definition not in self.known.slice)
            if any(gap_of(helper.outlined) in self.demanded for helper in helpers):
                self.seen.within_helpers.add(gap.file)
        if self.is_importing:
            self.passed_over_by_imports.add(gap)

    def unexplored(self, cells: Cells) -> Taint:
        """The functions of the project that could reach these cells, and have yet to be asked for."""
        if self.is_scouting:
            return NO_TAINT
        gaps = (source for source in cells.gaps if isinstance(source, Gap) and source not in self.demanded)
        symbols = ((source, self.known.index.resolve(*source)) for source in gaps)
        return frozenset(gap for gap, (file, path) in symbols if file and Gap(file, path) not in self.demanded)

    def need(self, *values: Value) -> None:
        """Notes that a verdict may hang on these values, and on what they directly hold."""
        held = [
            each
            for value in values
            if isinstance(value, (DictObject, ListObject))
            for each in value.cells.values.values()
        ]
        self.seen.needs |= gaps(*values, *held)

    def record(self, record: Record) -> None:
        if not self.is_trial and not self.expects_failure:
            self.seen.records.append(record)

    def use(self, kind: UseKind, arguments: Arguments, subject: Value | None = None, name: str = "") -> None:
        forgiven = self.frame.caught & {"AttributeError", "TypeError"}
        is_hedged = self.is_hedged or bool(forgiven) or conditions.depends_on(self.constraints, Origin.VERSION)
        self.record(Use(kind, arguments, subject, name, is_hedged, self.constraints))
