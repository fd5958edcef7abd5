"""Works out which launches a shell script makes, by following its variables, branches, loops and functions.

Where a test cannot be decided, both sides are followed, and a variable in which they differ is unknown afterwards.
What is not modelled makes the variables that it may touch unknown, or else ends the reading of the script.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import dropwhile

from msgspec.structs import replace

from proflint.flow.domain.hints import words
from proflint.flow.domain.launch import Launch, Word
from proflint.flow.domain.limits import DEEPEST_SCRIPT, MOST_LAUNCHES, MOST_SHELL_STATEMENTS
from proflint.flow.domain.site import Site
from proflint.launches import assigning, builtins, writes
from proflint.launches.assigning import NotModelled
from proflint.launches.commands import Commands, NotFound, ShellCall
from proflint.launches.expansion import Array, Expander, joined, unknown_at
from proflint.launches.launchers import Job, launcher_of, name_of
from proflint.launches.shell_state import UNKNOWN, Definition, Source, State, merged
from proflint.source.decoding import SourceError
from proflint.source.document import Document
from proflint.source.memory import remembered
from proflint.syntax import ir, shell

Status = bool | None
"""Whether a command succeeds, if that is known."""

_NOT_MODELLED = words("{ } case coproc do done elif else emulate enable esac fc fi for if setopt then until while")
"""A keyword gets here when the grammar has misread a statement, as it does after `time`."""
_MOST_ROUNDS = 6


@remembered
def parsed(document: Document) -> shell.Script:
    return shell.parse(document.text)


class Shell:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self.launches: list[Launch] = []
        self.not_found: list[tuple[Site, NotFound]] = []
        self.writes = writes.Writes(None if commands.is_typed else commands.start)
        self.inputs: Sequence[Word] = ()
        """The here-documents of the command that is running."""
        self._room, self._depth = MOST_SHELL_STATEMENTS, 0
        self._outermost: Site | None = None
        """The command by which the first script has started the one that is running."""

    def start(self, command: Sequence[Word], job: Job) -> bool:
        """Returns whether it is a script that was found."""
        job.is_rewritten, folder = self.writes.names, job.folder
        started = self._commands.follow(command, job)
        if isinstance(started, ShellCall):
            self.run(started)
        elif isinstance(started, NotFound):
            self.not_found.append((job.site, started))
            self.writes.command(command, self.inputs, folder)
        else:
            if len(self.launches) < MOST_LAUNCHES:
                self.launches.append(replace(started, written=self.writes.before(started.script, started.arguments)))
            self.writes.program(started.script, started.arguments, started.folder)
        return not isinstance(started, NotFound)

    def run(self, call: ShellCall) -> None:
        job, script = call.job, call.script
        variables: dict[str, Array] = {name: ((word,),) for name, word in job.variables.items() if name != "IFS"}
        variables["@"] = tuple((word,) for word in call.arguments)
        if isinstance(script, Document):
            variables["0"] = ((Word(str(script.file), job.site),),)
        state = State(job, variables, set(job.variables))
        inherited = {name[10:-2] for name in variables if name.startswith("BASH_FUNC_")}
        state.functions = dict.fromkeys(inherited - writes.READING)
        self.include(script, state)

    def include(self, script: Document | Word, state: State, away: list[State] | None = None) -> State:
        """Runs a script, or a text, in this state. With `away`, a jump leaves it and is added there."""
        if isinstance(script, Word) and script.doubts and not script.text:
            self.not_found.append((script.site, NotFound(f"the command `{script.site.text}` is not known")))
            return state
        if isinstance(script, Word):  # What is not known of the text may be any words.
            text = script.text + (f"${{{UNKNOWN}[@]}}" if script.doubts else "")
            source = Source(Document.from_script(text, script.site.document.file), script.site)
            state.rests_on_defaults |= script.is_default
        else:
            source = Source(script)
        runner = _Runner(self, source, state, away)
        try:
            body = parsed(source.document).body
        except SourceError as error:
            self.not_found.append(
                (runner.site(0, 0), NotFound(f"{source.document.path}:{error.line}: {error.message}"))
            )
            state.forget_all(runner.site(0, 0))
        else:
            self.nested(runner, body)
            if away is None:
                runner.land("return", body)
        return runner.state

    def nested(self, runner: _Runner, body: shell.Statement) -> None:
        self._depth += 1
        runner.statement(body) if self._depth <= DEEPEST_SCRIPT else runner.state.forget_all(runner.site(0, 0))
        self._depth -= 1

    @contextmanager
    def unreported(self) -> Iterator[None]:
        """For commands that are followed only to see which files they write."""
        launches, missing = len(self.launches), len(self.not_found)
        yield
        if self._room > 0:
            del self.not_found[missing:]
        del self.launches[launches:]

    def give_up(self, site: Site, subject: str) -> None:
        self.not_found.append((site, NotFound(f"proflint does not follow {subject}, and reads no further")))
        self._room = 0

    def has_room(self) -> bool:
        self._room -= 1
        return self._room > 0

    def launch(self, command: Sequence[Word], job: Job, is_certain: bool) -> bool:
        outer, first = self._outermost, len(self.launches)
        job.site = outer or job.site
        self._outermost = job.site
        is_found = self.start(command, job)
        self._outermost = outer
        self.launches[first:] = [
            replace(launch, is_certain=launch.is_certain and is_certain) for launch in self.launches[first:]
        ]
        return is_found

    def file(self, word: Word, job: Job) -> Document | None:
        file = self._commands.file(word, replace(job, unread=[]))
        return self._commands.project.document(file) if file and not self.writes.names(file) else None

    def has_folder(self, path: str) -> bool:
        return self._commands.project.has_folder(path)


class _Runner:
    """Runs the statements of one script."""

    def __init__(self, owner: Shell, source: Source, state: State, away: list[State] | None = None) -> None:
        self._shell, self._source, self.state = owner, source, state
        self._current = shell.Statement()
        self._away = [] if away is None else away
        """The paths that have left by a jump which has not landed yet."""
        self._expander = Expander(self.site, self._lookup, self._assign, self._evaluate, self._output_of)
        self._header = cache(self._logical_line)

    def site(self, start: int, end: int) -> Site:
        source = self._source
        return source.stands_at or Site(
            source.document, start, end, self._header(self._current.start, self._current.end)
        )

    def _logical_line(self, start: int, end: int) -> ir.Stmt:
        """An ignore comment stands above the lines that backslashes join, or at their end."""
        text = self._source.document.text
        while (start := text.rfind("\n", 0, start) + 1) and text[:start].rstrip("\r\n").endswith("\\"):
            start -= 1
        return ir.Stmt(start=start, end=end, header_end=end)

    def _lookup(self, name: str) -> Array | None:
        if name == "BASH_SOURCE":
            return ((Word(str(self._source.document.file), self.state.job.site),),)
        return self.state.lookup(name)

    def _assign(self, name: str, value: Array) -> None:
        self.state.assign_first(name, value, self._here())

    def _evaluate(self, arithmetic: str, site: Site) -> None:
        self.state.evaluate(arithmetic, site)

    def _here(self) -> Site:
        return self.site(self._current.start, self._current.end)

    def _output_of(self, body: list[shell.Statement]) -> str | None:
        if (output := self._folder_from(body)) is None:
            current = self._current
            with self._shell.unreported():
                self.statement(shell.Block(body, is_subshell=True))
            self._current = current
        return output

    def _folder_from(self, body: list[shell.Statement]) -> str | None:
        """Only the commands with which a script finds its own folder."""
        before, self.state = self.state, self.state.copy()
        try:
            output = None
            for statement in _commands_in(body):
                if not isinstance(statement, shell.Command) or not _may_find_a_folder(statement):
                    return None
                given = self._expander.words(statement.words)
                if output is not None or any(word.doubts or word.is_default for word in given):
                    return None
                if not given or given[0].text in self.state.functions:
                    return None
                if given[0].text == "cd":
                    self._change_folder(given[1:])
                elif (
                    output := builtins.output(
                        self.state.job.folder, [word.text for word in given], self._shell.has_folder
                    )
                ) is None:
                    return None
            return output
        finally:
            self.state = before

    def statement(self, node: shell.Statement) -> Status:
        if self.state.leaving or not self._shell.has_room():
            return None
        match node:
            case shell.Assignment():
                self._current = node if node.end else self._current
                self._assignment(node)
                return None if isinstance(node.value, shell.Word) and _runs_a_command(node.value) else True
            case shell.Command():
                self._current = node
                try:
                    return self._command(node)
                except NotModelled as error:
                    self._shell.give_up(self._here(), str(error))
            case shell.Effect():
                site = self.site(node.start, node.end)
                self.state.forget_all(site) if node.arithmetic is None else self._evaluate(node.arithmetic, site)
            case shell.Redirected():
                return self._redirected(node)
            case shell.Chain():
                return self._chain(node)
            case shell.Not():
                return None if (status := self.statement(node.inner)) is None else not status
            case shell.Block():
                before, self.state = self.state, self.state.copy() if node.is_subshell else self.state
                first = len(self._away)
                statuses = [self.statement(inner) for inner in node.body]
                if node.is_subshell:
                    is_cut_short = self.state.leaving or len(self._away) > first
                    self.state, self._away[first:] = before, []
                    return None if is_cut_short or len(statuses) != 1 else statuses[0]
                return statuses[-1] if statuses else True
            case shell.If():
                sides = [partial(self.statement, side) for side in (node.then, node.otherwise)]
                self._either(node, sides if (holds := self.statement(node.test)) is None else [sides[not holds]])
            case shell.For() | shell.While():
                first = len(self._away)
                self._for(node) if isinstance(node, shell.For) else self._while(node)
                self.land("break", node, first)
            case shell.Case():
                self._case(node)
            case shell.Function():
                self._define(node)
        return None

    def _define(self, node: shell.Function) -> None:
        self.state.functions[node.name] = node.body, self._source
        if node.name in self.state.trapped:
            site, code = self._first_line(node), self._source.document.text[node.body.start : node.body.end]
            try:
                assigning.distrust_under_trap(self.state, code, site)
            except NotModelled as error:
                self._shell.give_up(site, str(error))

    def _redirected(self, node: shell.Redirected) -> Status:
        outputs: list[Word] = []
        inputs: list[Word] = []

        def expand() -> None:
            outputs.extend(map(self._expander.single, node.outputs))
            inputs.extend(map(self._expander.single, node.inputs))

        # Whether an assignment within them lasts hangs on the kind of command.
        is_plain = all(isinstance(part, shell.Text) for word in (*node.outputs, *node.inputs) for part in word.parts)
        self._either(node.body, [expand] if is_plain else [expand, lambda: None])
        folder, outer, self._shell.inputs = self.state.job.folder, self._shell.inputs, inputs
        status = self.statement(node.body)
        self._shell.inputs = outer
        for target in outputs:
            self._shell.writes.redirect(target, folder)
        return None if status and inputs else status

    def _either(self, node: shell.Statement, sides: Sequence[Callable[[], object]]) -> None:
        before, ends = self.state, []
        for side in sides:
            self.state = before.copy() if len(sides) > 1 else before
            side()
            ends.append(self.state)
        going_on = [end for end in ends if not end.leaving] or [end for end in ends if end.leaving != "exit"] or ends
        going_on = [end for end in going_on if end.leaving == going_on[0].leaving]
        self._away += (end for end in ends if end.leaving not in (going_on[0].leaving, "exit"))
        self.state = merged(going_on, self._first_line(node))

    def _first_line(self, node: shell.Statement) -> Site:
        self._current = shell.Statement(start=node.start, end=node.start)
        line = self._source.document.text[node.start : node.end].partition("\n")[0]
        return self.site(node.start, node.start + len(line.rstrip()))

    def land(self, jump: str, node: shell.Statement, first: int = 0) -> None:
        """Takes in the paths that have left by this jump, of those from the position `first` on."""
        arrived = [state for state in (self.state, *self._away[first:]) if state.leaving == jump]
        if arrived:
            self._away[first:] = [state for state in self._away[first:] if state.leaving != jump]
            self._away += [self.state] if self.state.leaving not in ("", "exit", jump) else []
            self.state = merged(arrived + [self.state] * (not self.state.leaving), self._first_line(node))
            self.state.leaving = ""

    def _chain(self, node: shell.Chain) -> Status:
        left, goes_on = self.statement(node.left), node.operator == "&&"
        if left is not None:
            return self.statement(node.right) if left is goes_on else left
        statuses: list[Status] = []
        self._either(node, [lambda: statuses.append(self.statement(node.right)), lambda: None])
        return statuses[0] if statuses[0] is not goes_on else None

    def _iteration(self, node: shell.For | shell.While) -> bool:
        """Returns whether the loop goes on."""
        first = len(self._away)
        self.statement(node.body)
        self.land("continue", node, first)
        return not self.state.leaving

    def _for(self, node: shell.For) -> None:
        self._current = shell.Statement(start=node.start, end=node.words[-1].end)
        items = self._expander.words(node.words)
        items[MOST_LAUNCHES:] = [unknown_at(word.site) for word in items[MOST_LAUNCHES:][:1]]
        for word in items:
            self._assign(node.name, ((replace(word, is_several=False, may_split=False),),))
            if word.doubts:
                self._repeat(node)
            elif not self._iteration(node):
                return

    def _while(self, node: shell.While) -> None:
        for _ in range(MOST_LAUNCHES):
            if (holds := self.statement(node.test)) is None:
                break
            if not holds or not self._iteration(node):
                return
        self._repeat(node)

    def _repeat(self, node: shell.For | shell.While) -> None:
        """Any number of times. Each round but the last only finds what the body changes."""
        launches = self._shell.launches
        count = len(launches)

        def again() -> None:
            if isinstance(node, shell.For):
                self._assign(node.name, item)
            if self._iteration(node) and isinstance(node, shell.While):
                self.statement(node.test)

        item = self.state.variables.get(node.name, ())[:1] if isinstance(node, shell.For) else ()
        for turn in range(_MOST_ROUNDS):
            del launches[count:]
            if turn == _MOST_ROUNDS - 1:
                self.state.forget_all(self._first_line(node))
            before = self.state.knowledge(), len(self._shell.writes.found)
            self._either(node, [again, lambda: None])
            if before == (self.state.knowledge(), len(self._shell.writes.found)):
                return

    def _case(self, node: shell.Case) -> None:
        self._current = shell.Statement(start=node.start, end=node.subject.end)
        subject = self._expander.single(node.subject)
        self.state.rests_on_defaults |= subject.is_default
        self._arms(node, subject, 0)

    def _arms(self, node: shell.Case, subject: Word, first: int) -> None:
        sides = list[Callable[[], object]]()
        for at in range(first, len(node.arms)):
            patterns = [self._expander.pattern(pattern) for pattern in node.arms[at].patterns]
            is_sure = "*" in patterns or any(
                subject.known is not None and fnmatchcase(subject.text, pattern)
                for pattern in patterns
                if pattern is not None
            )
            if is_sure or subject.doubts or None in patterns:
                sides.append(partial(self._arm, node, subject, at))
            if is_sure:
                return self._either(node, sides)
        return self._either(node, [*sides, lambda: None])

    def _arm(self, node: shell.Case, subject: Word, first: int) -> None:
        for at, arm in enumerate(node.arms[first:], first):
            self.statement(arm.body)
            if arm.ending == ";;&" and not self.state.leaving and self._shell.has_room():
                self._arms(node, subject, at + 1)
            if arm.ending != ";&":
                return

    def _value(self, node: shell.Assignment) -> Array:
        if isinstance(node.value, shell.Word):
            site = self.site(node.start, node.end) if node.end else None
            pieces = self._expander.pieces(node.value)
            is_simple = site and len(pieces) <= 1 and all(isinstance(part, shell.Text) for part in node.value.parts)
            value: Array = ((Word(pieces[0].text if pieces else "", site),) if site and is_simple else pieces,)
        else:
            value = tuple((word,) for word in self._expander.words(node.value))
        if not node.appends:
            return value
        before = self.state.lookup(node.name) or ()
        return before + value if isinstance(node.value, list) else ((before[0] if before else ()) + value[0],)

    def _assignment(self, node: shell.Assignment) -> None:
        assign = self.state.assign if isinstance(node.value, list) else self.state.assign_first
        assign(node.name, self._value(node), self._here())

    def _command(self, node: shell.Command) -> Status:
        site, start = self.site(node.start, node.end), node.words[0].parts[0] if node.words else None
        if isinstance(start, shell.Text) and start.text == "[[":
            given = [self._expander.single(word) for word in node.words]
        else:
            given = self._expander.words(node.words)
        given, may_be_a_function = _without_prefixes(given)
        if not given:
            for assignment in node.assignments:
                self._assignment(assignment)
            return None
        name, arguments, state = given[0].known, given[1:], self.state
        if name in _NOT_MODELLED:
            raise NotModelled(f"`{name}` here")
        if name == "exec":  # `exec {log}> file` assigns a descriptor.
            for word in [argument for argument in arguments if re.fullmatch(r"\{\w+\}", argument.text)]:
                state.forget(word.text[1:-1], site)
                given.remove(word)
        if may_be_a_function and name in state.functions:
            return self._call(name, state.functions[name], arguments, node.assignments)
        if name in assigning.DECLARING:
            return self._declare(name, arguments, node, site)
        if name in ("[[", "[", "test"):
            state.rests_on_defaults |= any(word.is_default for word in arguments)
            return builtins.test(arguments[: -1 if name == "[" else None])
        if name in ("true", ":", "echo", "false") or (name == "mkdir" and "-p" in (word.text for word in arguments)):
            return name != "false"
        if name in ("eval", "source", "."):
            return self._include(name, arguments, node.assignments, site)
        if name in assigning.BUILTINS:
            assigning.BUILTINS[name](state, arguments, site)
            return True if name in ("set", "unset", "trap", "printf") else None
        if name in ("exit", "return", "break", "continue"):
            if name in ("break", "continue") and any(word.known != "1" for word in arguments):
                raise NotModelled(f"`{name}` with a number")
            state.leaving = name
            return None
        if name in ("cd", "pushd", "popd"):
            return self._move(name, arguments)
        return self._program(node, given)

    def _program(self, node: shell.Command, given: list[Word]) -> Status:
        site = self.site(node.words[0].start, node.words[min(1, len(node.words) - 1)].end)
        state, lent = self.state, self._lent(node.assignments)
        exported = {key: value for key in state.exported if (value := state.variables.get(key))} | lent
        variables = {key: joined(value[0], site) for key, value in exported.items() if value}
        job = replace(state.job, site=site, variables=variables, unread=list(state.job.unread))
        is_found = self._shell.launch(given, job, not state.rests_on_defaults)
        name = name_of(given[0])
        is_external = "/" in given[0].text + given[0].ending or name in writes.READING | writes.WRITING
        if not (is_found or is_external or launcher_of(given)):
            if state.has_unseen_functions or (given[0].doubts and state.functions):
                state.forget_variables(site)
            # A name that is not known may be that of a builtin, and after `time` an assignment looks like a command.
            for word in given if given[0].doubts or "=" in given[0].text else ():
                if found := re.match(r"[A-Za-z_]\w*(?=[=+[]|$)", word.text):
                    state.forget(found[0], site)
        state.leaving = "exit" if given[0].known == "exec" and given[1:] else ""
        return None

    def _lent(self, assignments: list[shell.Assignment]) -> dict[str, Array]:
        """The values of the assignments before a command. Each sees the earlier ones."""
        variables, lent = self.state.variables, dict[str, Array]()
        before = {assignment.name: variables.get(assignment.name) for assignment in assignments}
        for each in assignments:
            self.state.assign(each.name, self._value(each), self._here())
            lent[each.name] = variables[each.name]
        for name, value in before.items():
            variables.pop(name) if value is None else variables.update({name: value})
        return lent

    def _declare(self, verb: str, given: list[Word], node: shell.Command, site: Site) -> Status:
        state, values = self.state, []
        is_local = state.scopes and verb not in ("export", "readonly")
        for assignment in node.assignments:
            values.append((assignment.name, self._value(assignment), isinstance(assignment.value, list)))
            if assignment.appends and is_local and assignment.name not in state.scopes[-1]:
                state.distrust([assignment.name], site)
        assigning.declare(state, verb, given, values, site)
        return True if verb == "export" and not given else None

    def _call(self, name: str, called: Definition | None, given: list[Word], preset: list[shell.Assignment]) -> Status:
        state, site = self.state, self._here()
        if called is None:
            self._shell.not_found.append((site, NotFound(f"`{name}` may be an alias or a function that is not known")))
            self._shell.writes.command([Word(name, site), *given], self._shell.inputs, state.job.folder)
            state.forget_all(site)
            return None
        lent = self._lent(preset)
        state.scopes += ({},)
        for variable, value in (lent | {"@": tuple((word,) for word in given)}).items():
            state.make_local(variable, is_lent=True)
            state.variables[variable] = value
        state.exported.update(lent)
        runner = _Runner(self._shell, called[1], state)
        self._shell.nested(runner, called[0])
        runner.land("return", called[0])
        self.state = runner.state
        self.state.leave_function(site)
        return None

    def _include(self, name: str, given: list[Word], preset: list[shell.Assignment], site: Site) -> Status:
        """Whether the assignments before these builtins outlast them hangs on the shell's mode."""
        for variable, value in self._lent(preset).items():
            self.state.variables[variable] = value
            self.state.exported.add(variable)
        if name == "eval":
            text = replace(joined([piece for word in given for piece in (word, Word(" ", site))], site), site=site)
            if text.doubts:
                self.state.forget_all(site)
            self.state = self._shell.include(text, self.state, self._away)
            if text.doubts:
                self.state.forget_all(site)
        elif given:
            self._source_file(given[0], given[1:], site)
        for each in preset:
            self.state.forget(each.name, site)
        return None

    def _move(self, name: str, given: list[Word]) -> Status:
        state = self.state
        if name != "cd" and any(re.match(r"[-+]", word.text) for word in given):
            state.job.folder, state.folders = None, ()
        elif name == "popd":
            state.job.folder, state.folders = (None, *state.folders)[-1], state.folders[:-1]
        else:
            state.folders += (state.job.folder,) * (name == "pushd")
            self._change_folder(given)
        return True if state.job.folder and self._shell.has_folder(state.job.folder) else None

    def _change_folder(self, given: list[Word]) -> None:
        target = next((word for word in given if word.known not in ("--", "-P", "-L")), None)
        is_known = target is not None and target.text != "-" and not target.text.startswith("~")
        self.state.job.folder = self.state.job.path(target) if is_known else None
        self.state.rests_on_defaults |= bool(target and target.is_default)

    def _source_file(self, path: Word, given: list[Word], site: Site) -> None:
        if script := self._shell.file(path, self.state.job):
            before = self.state.variables["@"]
            self.state.variables["@"] = lent = tuple((word,) for word in given) or before
            self.state = state = self._shell.include(script, self.state)
            if given:  # They come back, unless the file has set them itself.
                state.forget("@", site) if state.variables["@"] is not lent else state.variables.update({"@": before})
        elif re.search(r"(activate|conda\.sh|rc|profile)$", path.known or path.ending) and not self._is_written(path):
            self.state.job.unknown_prefixes += ("",)  # It sets Python up, and leaves the script's variables alone.
        else:
            self.state.forget_all(site)

    def _is_written(self, path: Word) -> bool:
        return self._shell.writes.names(self.state.job.path(path) or "")


def _without_prefixes(given: list[Word]) -> tuple[list[Word], bool]:
    """Drops `time`, `command` and `builtin`. Also gives whether what is left may be a function."""
    may_be_a_function = True
    while given and given[0].known in ("time", "command", "builtin"):
        rest = list(dropwhile(lambda word: word.known in ("-p", "--"), given[1:]))
        if rest and rest[0].text.startswith("-"):
            break
        may_be_a_function &= given[0].text == "time"
        given = rest
    return given, may_be_a_function


def _may_find_a_folder(command: shell.Command) -> bool:
    """Asked before its words are expanded, so that nested substitutions are not followed twice at each level."""
    name = command.words[0].parts[0] if command.words else None
    return isinstance(name, shell.Text) and name.text in words("basename cd dirname git pwd readlink realpath")


def _commands_in(body: Sequence[shell.Statement]) -> Iterator[shell.Statement]:
    for statement in body:
        if isinstance(statement, shell.Chain) and statement.operator == "&&":
            yield from _commands_in([statement.left, statement.right])
        elif isinstance(statement, shell.Redirected) and all(map(_is_discarded, statement.outputs)):
            yield from _commands_in([statement.body])
        else:
            yield statement


def _is_discarded(target: shell.Word) -> bool:
    return all(isinstance(part, shell.Text) and part.text in ("/dev/null", "1", "2") for part in target.parts)


def _runs_a_command(word: shell.Word) -> bool:
    return not all(isinstance(part, shell.Text) or _is_a_plain_variable(part) for part in word.parts)


def _is_a_plain_variable(part: shell.Part) -> bool:
    return isinstance(part, shell.Variable) and not (part.operand and _runs_a_command(part.operand))
