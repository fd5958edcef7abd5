"""What happens to the profilers from one entry point: a tree of events, and flat records of calls and hooks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from typing import Any, Literal

from msgspec import Struct, field

from proflint.flow.domain.conditions import (
    NO_DEFAULTS,
    NO_TAINT,
    Condition,
    Constraint,
    Constraints,
    Defaults,
    Gap,
    LoopId,
    Taint,
)
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Arguments, Value
from proflint.flow.domain.work import WorkKind
from proflint.flow.timeline.tracked import Api, LightningProfiler, Plan, Profiler, Results
from proflint.model.count import Count
from proflint.model.hooks import Hooks
from proflint.syntax import ir
from proflint.syntax.facts import Definition


class Label(Struct, eq=False):
    """Where a jump lands."""

    suspends: bool = False
    """Whether jumps to it are `yield`s, which run no cleanup on their way."""


RAISED = Label()
EXITED = Label()
_NOTHING: frozenset[object] = frozenset()


class Node(Struct, eq=False, kw_only=True):
    """Every node sums up its subtree, so that a replay can pass over what does not concern its profiler."""

    profilers: frozenset[object] = _NOTHING
    jumps: frozenset[object] = _NOTHING
    """The labels outside this node to which it may jump."""
    work: WorkKind = WorkKind.NONE
    has_loop: bool = False
    """Whether it holds a loop that does work."""
    inner_events: list[Event] | None = None
    """Worked out when it is first asked for."""

    def blocks(self) -> Sequence[list[Node]]:
        return ()

    def __post_init__(self) -> None:
        for block in self.blocks():
            for child in block:
                if child.work and child.work is not self.work:
                    self.work |= child.work
                if child.profilers:
                    self.profilers |= child.profilers
                if child.jumps:
                    self.jumps |= child.jumps
                self.has_loop |= child.has_loop


class Work(Node):
    """Work and nothing else."""


class Fetch(Work):
    """A call of `next`. Once it is merged with other work, it counts as any call."""


class Thread(Struct, eq=False):
    """A thread, a pool or a process other than the main thread."""

    site: Site
    """Where it is built."""
    description: str = "another thread"
    runs_several: bool = True
    """Whether two calls that it is handed may run at once."""
    serves_requests: bool = False
    is_exposed: bool = False
    """Whether unseen code may hand it calls too."""
    is_process: bool = False

    @staticmethod
    def process(site: Site) -> Thread:
        return Thread(site, "another process", is_process=True)


EventKind = Literal[
    "create", "start", "step", "stop", "read", "export", "inspect", "mention", "renumber", "annotate", "escape"
]
Possible = frozenset[Literal["start", "step", "stop", "offered"]]
"""What code out of sight may do to a profiler. `offered` is for users that are not in the project."""
NOTHING_POSSIBLE: Possible = frozenset()
ALL_POSSIBLE: Possible = frozenset({"start", "step", "stop"})


class Event(Node):
    """`export` saves the trace, and `read` is any other use of the results that needs them to be complete.

    `inspect` may use them in some other way. `mention` is `prof.step` with no call. `renumber` sets `step_num`,
    and `annotate` adds metadata.
    """

    kind: EventKind
    profiler: Profiler
    arguments: Arguments
    method: str = ""
    """The method that was called: `start` or `__enter__`, `key_averages`, `export_chrome_trace` and so on."""
    constraints: Constraints = ()
    path: Value | None = None
    """Where an export writes, or None if the name is new each time."""
    is_expected_to_fail: bool = False
    """Whether it stands in a block such as `pytest.raises`."""
    possible: Possible = ALL_POSSIBLE
    """For an escape."""
    thread: Thread | None = None
    lacks_folder: bool = False
    """For an export in a real run, whether the folder of its path did not exist."""

    def __post_init__(self) -> None:
        self.profilers = frozenset({self.profiler})

    @property
    def site(self) -> Site:
        return self.arguments.site


class Jump(Node):
    kind: Literal["return", "break", "continue", "yield", "raise", "exit", "finish"]
    """`finish` is the test of a `while` loop failing."""
    label: Label
    site: Site

    def __post_init__(self) -> None:
        self.jumps = frozenset({self.label})


class Landing(Node):
    """A block at whose end the jumps to `label` land."""

    label: Label
    body: list[Node]

    def blocks(self) -> Sequence[list[Node]]:
        return (self.body,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.jumps -= {self.label}


class Maybe(Node):
    guard: Condition
    body: list[Node]
    otherwise: list[Node]

    def blocks(self) -> Sequence[list[Node]]:
        return self.body, self.otherwise


LoopRole = Literal["plain", "loader", "batch", "epoch", "action", "any-order"]


class Budget(Struct, frozen=True):
    """A counter that ends a loop over batches and the loops around it, however the batches fall into epochs."""

    rounds: int
    """How often its test lets the loop go on."""
    test: ir.Stmt
    increment: ir.Stmt
    outermost: ir.Stmt | None
    """None if the counter outlives the function, and so holds across the loops of its callers."""
    defaults: Defaults
    ends_all: bool
    """If not, every later epoch begins, and gets as far as the test."""
    names: frozenset[str]
    """The variables and attributes that it rests on."""
    context: int
    """The chain of calls for which it was found."""


class Resumption(Struct, frozen=True):
    """Why a Trainer may not begin at its first step: a checkpoint, or its own earlier `fit`."""

    site: Site
    steps: Count
    """The optimizer steps that are done already."""
    is_checkpoint: bool

    @property
    def note(self) -> str:
        if self.steps.exact is not None:
            return f"training {'resumes after' if self.is_checkpoint else 'has come to'} step {self.steps} here"
        subject = (
            "training may resume from a checkpoint here"
            if self.is_checkpoint
            else "the Trainer may have trained before"
        )
        return f"{subject}, and it is not known how many steps that leaves"


class Loop(Node):
    """`batch`, `epoch` and `action` loops are a framework's. An `any-order` loop calls an object's public methods."""

    count: Count | None
    """The length of what is iterated, or None if only a jump ends the loop."""
    role: LoopRole
    site: Site
    body: list[Node]
    index: LoopId = field(default_factory=LoopId)
    defaults: Defaults = NO_DEFAULTS
    gaps: Taint = NO_TAINT
    """What would tell more of its length."""
    sure_count: int | None = None
    """How many iterations run to their end, jumps considered, if that is certain."""
    budget: Budget | None = None
    divides_a_batch: bool = False
    """Whether it goes over what an outer loop has drawn from its data, as a loop over micro-batches does."""
    constraints: Constraints = ()
    """What holds on the way to it, if it trains."""
    resumed: Resumption | None = None
    is_stopped_by_a_hook: bool = False
    """Whether a callback that drives a profiler may also tell the framework to end it."""
    may_end_by_raising: bool = False
    """Whether the program catches an exception that is likely meant to end it."""

    def blocks(self) -> Sequence[list[Node]]:
        return (self.body,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.has_loop |= bool(self.work) and not self.runs_once and self.role != "any-order"

    @property
    def runs_once(self) -> bool:
        return (self.count is not None and self.count.is_below(2)) or (
            bool(self.body) and isinstance(self.body[-1], Jump)
        )


class Protected(Node):
    """A `with` block or a `try` with a `finally`."""

    body: list[Node]
    cleanup: list[Node]
    survives_raising: bool = True
    """False for the rest of a generator, which an exception at its `yield` skips unless a `finally` holds it."""

    def blocks(self) -> Sequence[list[Node]]:
        return self.body, self.cleanup


class Attempt(Node):
    """A `try` whose handlers, `recovery`, may take over at any point of the body."""

    body: list[Node]
    recovery: list[Node]

    def blocks(self) -> Sequence[list[Node]]:
        return self.body, self.recovery


class OnThread(Node):
    """A call that another thread makes, from here on."""

    thread: Thread
    body: list[Node]

    def blocks(self) -> Sequence[list[Node]]:
        return (self.body,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.work = WorkKind.ELSEWHERE if self.work & (WorkKind.CALL | WorkKind.ELSEWHERE) else WorkKind.NONE
        self.jumps, self.has_loop = _NOTHING, False


UseKind = Literal[
    Api, "schedule", "tensorboard_trace_handler", "record_function", "table", "PyTorchProfiler", "Trainer",
    "ProfileKwargs", "method", "call", "member", "row", "module", "submodule", "init_args",
]  # fmt: skip
"""A call of the function of that name, of a profiler's method or of anything else; or a name that is looked up."""


class Use(Struct, eq=False):
    """One use of a library name that a rule watches."""

    kind: UseKind
    arguments: Arguments
    subject: Value | None = None
    """The object that was built, or whose attribute this is."""
    name: str = ""
    """Of the method or attribute."""
    is_hedged: bool = False
    """Whether a version check, `hasattr` or `try` shows that the author knows it may not work."""
    constraints: Constraints = ()


class Sum(Struct, eq=False):
    """A field that is added up over result rows."""

    rows: Results
    field: str
    """By its current name."""
    read: Site
    site: Site
    """The call or the loop that adds it up."""
    overlaps: bool
    """Whether no filter stands in the way of rows that hold parts of one another."""
    variable: str = ""
    """What a loop adds it to."""
    is_by_torch: bool = False
    """Whether it is read from `total_average()`."""
    may_overlap: bool = False
    """Whether it is not known which rows a filter keeps."""


class Dropped(Struct, eq=False):
    """A context manager that is never entered."""

    how: Literal["statement", "disabled", "decorator", "and", "start"]
    subject: Value
    site: Site
    operator: Site | None = None
    """For `and`, the text between the two managers, where a comma would mend it."""


class HandlerRun(Struct, eq=False):
    """What a profiler's `on_trace_ready` does each time it is called."""

    profiler: Profiler
    events: list[Event]
    each_call: LoopId
    """Taints whatever may differ from one call to the next."""
    constraints: Constraints = ()
    """What was already known when the handler was called."""
    may_end_the_program: bool = False
    changes_unseen_state: bool = False
    """Whether it may change an object that is not followed, as `done.set()` does."""
    has_side_effects: bool = False
    """Whether it may do more than to save the results and to print."""
    reads_progress: bool = False
    """Whether it reads something that the program has assigned since the profiler was built."""


class Stage(Struct, eq=False):
    """One call of a Lightning Trainer's `fit`, `test`, `validate` or `predict`, or of `lr_find`."""

    name: str
    profiler: LightningProfiler
    site: Site
    model: Value
    batches: Count
    defaults: Defaults
    constraints: Constraints
    model_is_new_each_time: bool
    """Whether a loop builds the model afresh, and not the profiler."""
    scripted: Site | None
    """Where the model got a TorchScript submodule."""
    spawned_by: Site | None = None
    """The strategy that pickles the Trainer for new processes."""
    default_plan: Plan | None = None
    """Lightning's own schedule, if the profiler has no other and the stage is one for which Lightning keeps it."""
    has_validation: bool = False
    sure_batches: int | None = None
    """If something may end it early, the batches that run all the same."""
    resumed: Resumption | None = None
    is_used_up: bool = False
    """Whether the Trainer has reached its limit before this `fit` begins."""
    repeated_by: LoopId | None = None
    """The loop that calls this `fit` again once the Trainer has reached its limit."""
    is_taken_for_one_loader: bool = False
    """Whether the count rests on a limit for each loader, and nothing in sight shows that there is only one."""


class LabelledCopy(Struct, eq=False):
    """A deep copy of a module that carries the hooks with which Lightning's profiler labels it."""

    profiler: LightningProfiler
    site: Site
    is_guarded: bool
    may_be_early: bool
    """Whether its guards may let it happen only before the first batch, when a copy still works."""


class Handoff(Struct, eq=False):
    """One call that is given to another thread."""

    call: OnThread
    site: Site
    loops: tuple[LoopId, ...]
    constraints: Constraints
    waits: bool
    """Whether the call may itself wait for another thread."""
    is_awaited: bool
    """Whether it has ended when the program goes on."""
    is_profiled: bool
    """Whether a profiler may have been running."""
    unknown_method: str = ""
    """The method that is not modelled, if it is only a guess that the call leaves this thread."""


class Wait(Struct, eq=False):
    """A place at which other threads may have finished: a `join`, a future's result or a lock."""

    loops: tuple[LoopId, ...]


class Absence(Struct, eq=False):
    """A use of a name that holds a profiler only if a guard held when it was built."""

    profiler: Profiler
    site: Site
    guard: Condition
    constraints: Constraints
    is_none: bool
    """As opposed to never assigned."""


class IdleWrapper(Struct, eq=False):
    """An object that would start a profiler in a method, which nothing calls."""

    start: Site
    method: str
    site: Site
    """Where the object is built."""


class StrayHook(Struct, eq=False):
    """An `on_*` method that its framework never calls, and what it would have done."""

    name: str
    framework: Hooks
    site: Site
    events: list[Event]


class SkippedCall(Struct, eq=False):
    """A call of a function that was not run, with what its summary says."""

    gap: Gap
    function: Definition
    site: Site
    work: WorkKind
    has_loop: bool
    hands_off: bool
    """Whether it may give work to another thread."""
    calls: Set[str]
    functions: Sequence[Definition]
    """The function, and those that it calls in its own file."""
    may_refuse_settings: bool
    """Whether it may rule out a choice of settings, by an exception, an exit or an assignment."""
    may_end_the_program: bool
    loops: list[LoopId]
    """The loops around the call."""
    sees_a_loader: bool
    has_profiler: bool
    """Whether a profiler had been built by then."""
    is_profiled: bool
    """Whether one may have been running."""
    may_end_by_raising: bool = False
    """As for a loop that it holds."""

    @property
    def mentioned(self) -> set[str]:
        return {name for function in self.functions for chain in function.mentions.chains for name in chain}


Record = Use | Sum | Dropped | HandlerRun | Stage | StrayHook | LabelledCopy | Handoff | Wait | Absence | IdleWrapper


class Timeline(Struct, eq=False):
    body: list[Node]
    records: list[Record] = field(default_factory=list)
    shared: set[Profiler] = field(default_factory=set)
    """Profilers that another timeline judges."""
    elsewhere: dict[Profiler, Event] = field(default_factory=dict)
    """As an escape, what code outside this timeline may do to a profiler at any time, through a global or attribute."""
    too_tangled: set[Profiler] = field(default_factory=set)
    """Profilers for which the limit on effort was reached."""
    paths_used_elsewhere: set[Hashable] = field(default_factory=set)
    """The `identity` of each text that went to unseen code, which may have moved or read a trace."""
    is_distributed: bool = False
    """Whether several processes run this code."""
    changes_folder: bool = False
    """Whether the working folder changes, so that one path may stand for several files."""
    moves_files: bool = False
    """Whether files that are not named one by one are moved or copied, which may keep a trace from the next."""
    skipped: list[SkippedCall] = field(default_factory=list)
    unknown_callees: dict[Gap, Site] = field(default_factory=dict)
    """The functions that would tell what is called while a profiler runs, each with such a call."""
    other_profilers: list[Definition] = field(default_factory=list)
    """The methods of models in the same program that build a profiler, and that were not run."""
    beyond_helpers: Callable[[Gap], bool] = lambda gap: False
    """Whether a function lies in a module that only the helpers which were asked for lead to."""
    loops_using_paths: dict[Hashable, set[LoopId]] = field(default_factory=dict)
    """For those of `paths_used_elsewhere` of which every use is known, the loops around the uses."""
    loops_handing_on: dict[Hashable, set[LoopId]] = field(default_factory=dict)
    """For each text that unseen code was handed, the loops around those calls."""
    is_written_for_ranks: bool = False
    """Whether the code on the way to a profiler, or beside it, is written for several processes."""
    may_spawn_several: bool = False
    """Whether it runs in workers whose number is not known."""
    ranks: int | None = None
    """How many, if a launch says so."""
    flips: Set[Constraint] = frozenset()
    """The constraints that hold only if a constant in the source is changed, as `PROFILE = False` may be."""
    outlives_the_entry: bool = False
    """Whether a profiler or its owner is returned, or kept in a global or an object."""
    has_defaults: bool = False
    """Whether the entry point has a parameter whose default may give a number."""
    observed: bool = False
    """Whether this is a real run: flat, with exact counts."""
    interrupted: bool = False
    """Whether that run ended in an unrelated exception or a signal."""
    replayed: list[Any] | None = None
    """Its histories, once they have been worked out."""


def walk(nodes: Sequence[Node]) -> Iterator[Node]:
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        yield node
        for block in reversed(node.blocks()):
            pending.extend(reversed(block))


def walk_with_effects(nodes: Sequence[Node]) -> Iterator[Node]:
    """Leaves out the subtrees that neither touch a profiler nor jump."""
    pending = list(reversed(nodes))
    while pending:
        if (node := pending.pop()).profilers or node.jumps:
            yield node
            for block in reversed(node.blocks()):
                pending += reversed(block)


def events_in(nodes: Sequence[Node]) -> list[Event]:
    found = []
    for node in nodes:
        if type(node) is Event:
            found.append(node)
        elif node.profilers:
            if node.inner_events is None:
                node.inner_events = [event for block in node.blocks() for event in events_in(block)]
            found += node.inner_events
    return found


def all_events(nodes: Sequence[Node], records: Sequence[Record]) -> list[Event]:
    """Those of trace handlers too."""
    return [*events_in(nodes), *(event for record in records if type(record) is HandlerRun for event in record.events)]


def events_of_older_profilers(nodes: Sequence[Node]) -> list[Event]:
    """Of those that are not built within `nodes`."""
    events = events_in(nodes)
    own = {event.profiler for event in events if event.kind == "create"}
    return [event for event in events if event.profiler not in own]


def profilers_of(timeline: Timeline) -> list[Profiler]:
    return list(dict.fromkeys(event.profiler for event in events_in(timeline.body) if event.kind == "create"))
