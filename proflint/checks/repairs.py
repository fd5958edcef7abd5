"""Builds the text edits that mend a problem. Each function gives None where there is no one sensible edit."""

import re
from collections.abc import Iterator

from proflint import syntax
from proflint.checks.problem import Repair
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Arguments
from proflint.flow.replay.history import History, is_batch_loop, outermost_loops
from proflint.flow.timeline.claims import Claim
from proflint.flow.timeline.events import Event, Loop
from proflint.syntax import ir

_LINE_END = re.compile(r"\r\n|[\r\n]|\Z")
_BATCH_HOOKS = ("on_step_end", "on_train_batch_end")
_Edit = tuple[int, int, str]


def _line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1


def _line_end(text: str, offset: int) -> int:
    end = _LINE_END.search(text, offset)
    assert end is not None
    return end.start()


def _indent(site: Site, statement: ir.Stmt) -> str | None:
    """None unless the statement begins its line."""
    text = site.document.source
    before = text[_line_start(text, statement.start) : statement.start]
    return None if before.strip() else before


def _rest_of_line(site: Site, statement: ir.Stmt) -> str | None:
    """The comment after a statement, or None if more code follows it."""
    text = site.document.text
    rest = text[statement.end : _line_end(text, statement.end)]
    return rest if not rest.strip() or rest.lstrip().startswith("#") else None


def _in_one_function(first: Site, second: Site) -> bool:
    return first.document is second.document and first.caller is second.caller


def _on_the_api(site: Site) -> tuple[Claim, ...]:
    """The claim that the innermost call or attribute around a place is the profiler's, and not a stand-in's."""
    around = [
        node
        for node in ir.within(*filter(None, [site.statement]))
        if isinstance(node, ir.Call | ir.Attribute) and node.start <= site.start and site.end <= node.end
    ]
    node = min(around, key=lambda node: node.end - node.start, default=None)
    if node is None:
        return () if isinstance(site.statement, ir.Import) else (Claim(site.document, ir.Expr(site.start, site.end)),)
    return (Claim(site.document, node.callee if isinstance(node, ir.Call) else node.owner),)


def replace_text(site: Site, text: str, title: str, safe: bool = True) -> Repair:
    return Repair(title, site.document, [(site.start, site.end, text)], safe, _on_the_api(site))


def call_it(site: Site) -> Repair:
    method, edits = site.text.rpartition(".")[2], [(site.end, site.end, "()")]
    return Repair(f"Call {method}()", site.document, edits, method != "start", _on_the_api(site), moves_the_window=True)


def rename_keyword(arguments: Arguments, old: str, new: str) -> Repair | None:
    written = arguments.written.get(old)
    if written is None or new in arguments.keywords:
        return None
    return replace_text(arguments.site.narrowed(written.start, written.start + len(old)), new, f"Rename to `{new}`")


def wrap_in_str(arguments: Arguments) -> Repair | None:
    written = arguments.written.get(0) or arguments.written.get("path")
    if written is None:
        return None
    start = written.start if written.keyword is None else arguments.site.document.text.index("=", written.start) + 1
    site, edits = arguments.site, [(start, start, "str("), (written.end, written.end, ")")]
    is_builtin = Claim(site.document, ir.Name(start, start, "str"), site.statement)
    return Repair("Wrap in str()", site.document, edits, claims=(*_on_the_api(site), is_builtin))


def _imports_torch(site: Site) -> bool:
    """Whether the module binds the name `torch` above this place, whatever else happens."""
    above = (statement for statement in syntax.parse(site.document).body.statements if statement.start < site.start)
    return any(each.name == each.module == "torch" for line in above for each in getattr(line, "imports", ()))


def set_keywords(built: Arguments, values: dict[str, str]) -> Repair | None:
    site, text = built.site, built.site.document.text
    is_spelled_out = built.callee and len(built.written) == len(built.values())
    needs_torch = any(value.startswith("torch.") for value in values.values())
    if not is_spelled_out or (needs_torch and not _imports_torch(site)):
        return None
    edits = [(each.value.start, each.value.end, values[name]) for name in values if (each := built.written.get(name))]
    added = [f"{name}={value}" for name, value in values.items() if name not in built.written]
    last = max(built.written.values(), key=lambda each: each.end, default=None)
    if added and last is None:
        edits.append((site.end - 1, site.end - 1, ", ".join(added)))
    elif added and last:
        before = text[_line_start(text, last.start) : last.start]
        separator = ", " if before.strip() else f",\n{before}"
        edits.append((last.end, last.end, "".join(separator + each for each in added)))
    overrides = any(name in built.written for name in values)
    return Repair(f"Pass {', '.join(values)}", site.document, edits, not overrides, _on_the_api(site))


def join_with_comma(operator: Site, is_profiler: bool) -> Repair | None:
    statement = operator.statement
    if not isinstance(statement, ir.With) or operator.text.strip() != "and":
        return None
    item = next(each for each in statement.items if each.manager.start <= operator.start < each.manager.end)
    if item.end != item.manager.end:
        return None
    if item.target is None or not is_profiler:
        # Entering anything but a profiler or a label changes what the program does.
        left = item.manager.left if isinstance(item.manager, ir.Logical) else item.manager
        edits = [(operator.start, operator.end, ", ")]
        return Repair(
            "Separate with a comma",
            operator.document,
            edits,
            is_profiler,
            (Claim(operator.document, left),),
            moves_the_window=True,
        )
    binding = operator.document.text[item.end : item.target.end]
    edits = [(operator.start, operator.end, f"{binding}, "), (item.end, item.target.end, "")]
    return Repair("Separate with a comma", operator.document, edits, safe=False)


def _only_loop(loops: list[Loop]) -> Loop | None:
    """The one loop that a step belongs in: the innermost batch loop, if there is one."""
    candidates = list({loop.site.start: loop for loop in loops}.values())
    if len(candidates) != 1:
        return None
    inner = [loop for loop in outermost_loops(candidates[0].body) if is_batch_loop(loop)]
    return _only_loop(inner) if inner and candidates[0].role == "plain" else candidates[0]


def _continues(block: list[ir.Stmt]) -> bool:
    for statement in block:
        if isinstance(statement, ir.Leave) and statement.kind == "continue":
            return True
        nested = [getattr(statement, name, []) for name in ("body", "otherwise", "cleanup")] + getattr(
            statement, "handlers", []
        )
        if not isinstance(statement, ir.For | ir.While) and any(map(_continues, nested)):
            return True
    return False


def _append_to_loop(loop: Loop, line: str) -> tuple[_Edit, bool, ir.Stmt] | None:
    """The edit, whether every iteration is sure to reach the new line, and the statement that it follows."""
    statement = loop.site.statement
    if not isinstance(statement, ir.For | ir.While) or statement.start != loop.site.start:
        return None
    indent, last = _indent(loop.site, statement.body[0]), statement.body[-1]
    if indent is None or isinstance(last, ir.Leave):
        return None
    end = _line_end(loop.site.document.text, last.end)
    is_clear = not _continues(statement.body) and not (
        loop.role == "plain" and any(outermost_loops(loop.body)) and not is_batch_loop(loop)
    )
    return (end, end, f"\n{indent}{line}"), is_clear, last


def _receiver(statement: ir.Stmt | None, method: str) -> ir.Expr | None:
    """`x`, if the whole statement is `x.method()`."""
    match statement:
        case ir.Evaluate(value=ir.Call(callee=ir.Attribute() as callee)) if callee.name == method:
            return callee.owner
    return None


def _steps_in(site: Site, *statements: ir.Stmt) -> Iterator[tuple[str, Site]]:
    """Each call such as `x.step()`, with the name of `x`."""
    for node in ir.within(*statements):
        if isinstance(node, ir.Call) and node.name == "step" and isinstance(node.callee, ir.Attribute):
            yield ir.dotted(node.callee.owner), site.narrowed(node.start, node.end)


def idle_step(start: Event, loop: Loop) -> Site | None:
    """A call in the loop that looks meant to step the profiler, for a profiler that is known never to be stepped."""
    statement, opening = loop.site.statement, start.site.statement
    if statement is None:
        return None
    targets = [item.target for item in opening.items] if isinstance(opening, ir.With) else [_receiver(opening, "start")]
    own_names = {ir.dotted(target) for target in targets if target}
    calls = (call for name, call in _steps_in(loop.site, statement) if name in own_names or "prof" in name.lower())
    return min(calls, key=lambda call: call.start, default=None)


def step_in_a_hook(start: Event) -> Site | None:
    """A call in a hook beside the start that looks meant to step a profiler which is known never to be stepped."""
    for site in (each for each in start.site.call_stack() if each.statement):
        hooks = (node for node in syntax.parse(site.document).walk() if node.name in _BATCH_HOOKS)
        for name, call in (each for hook in hooks for each in _steps_in(site, *hook.body.statements)):
            if "prof" in name.lower():
                return call
    return None


def add_step(start: Event, loops: list[Loop]) -> Repair | None:
    loop, site = _only_loop(loops), start.site
    statement, edits = site.statement, []
    if loop is None or statement is None or not _in_one_function(site, loop.site) or start.profiler.wrapper:
        return None
    around_loop = list(ir.enclosing(loop.site.statement))
    item = next((each for each in getattr(statement, "items", ()) if each.manager.start == site.start), None)
    if item and statement in around_loop:
        # Under a guard, the manager may be a stand-in that has no step().
        if start.constraints and start.profiler.site.location != site.location:
            return None
        named = item.target or (item.manager if ir.dotted(item.manager) else None)
        subject, name = named or item.manager, ir.dotted(named) if named else _unused_name(site.document.text)
        edits += [] if named else [(item.end, item.end, f" as {name}")]
    elif (named := _receiver(statement, "start")) and any(each.siblings is statement.siblings for each in around_loop):
        subject, name = named, ir.dotted(named)
    else:
        return None
    if not name or (appended := _append_to_loop(loop, f"{name}.step()")) is None:
        return None
    edit, is_clear, last = appended
    claim = Claim(site.document, subject, last if named else None)
    # The loop may be shared with callers for which some other code does step it.
    is_stepped_elsewhere = "." in name and (*name.split("."), "step") in syntax.parse(site.document).mentions.calls
    # A new variable would show up in what these return.
    is_new_name_seen = not named and not site.definition.mentions.names.isdisjoint(("locals", "vars", "globals"))
    is_safe = is_clear and not is_stepped_elsewhere and not is_new_name_seen
    return Repair("Add step() to the loop", site.document, [*edits, edit], is_safe, (claim,), moves_the_window=True)


def _unused_name(text: str) -> str:
    names = ("prof", "profiler", *(f"prof_{number}" for number in range(2, 1000)))
    return next(name for name in names if not re.search(rf"(?<![.\w]){name}\b", text))


def move_step(step: Event, loops: list[Loop], safe: bool = True) -> Repair | None:
    loop, site = _only_loop(loops), step.site
    statement, text, receiver = site.statement, site.document.text, _receiver(site.statement, "step")
    if loop is None or statement is None or receiver is None or not _in_one_function(site, loop.site):
        return None
    comment = _rest_of_line(site, statement)
    is_beside_loop = any(outer.siblings is statement.siblings for outer in ir.enclosing(loop.site.statement))
    if comment is None or _indent(site, statement) is None or not is_beside_loop:
        return None
    if (appended := _append_to_loop(loop, site.text + comment)) is None:
        return None
    edit, is_clear, last = appended
    line_start, line_end = _line_start(text, statement.start), _line_end(text, statement.end)
    previous_end = line_start - (2 if text.endswith("\r\n", 0, line_start) else 1)
    if site.document.locate(line_start, line_start).line == 1:  # The first line of a notebook cell.
        previous_end = line_start
    is_next = previous_end == edit[0]
    edits = [(previous_end, line_end, edit[2])] if is_next else sorted([edit, (previous_end, line_end, "")])
    # To evaluate a name more often changes nothing. To evaluate a call may.
    safe = safe and is_clear and bool(ir.dotted(receiver))
    claims = (Claim(site.document, receiver), Claim(site.document, receiver, last))
    return Repair("Move step() into the loop", site.document, edits, safe, claims, moves_the_window=True)


def add_start(history: History) -> Repair | None:
    """It is never safe: any exit or exception before the stop then ends the process in a segmentation fault."""
    site, stops = history.profiler.site, history.at("stop")
    statement = site.statement
    if not isinstance(statement, ir.Assign) or statement.value is None or statement.value.start != site.start:
        return None
    if history.profiler.api != "profile" or not stops or not _in_one_function(site, stops[0].event.site):
        return None
    indent = _indent(site, statement)
    if indent is None or _rest_of_line(site, statement) is None:
        return None
    name = site.narrowed(statement.targets[0].start, statement.targets[0].end).text
    end = _line_end(site.document.text, statement.end)
    return Repair("Start the profiler", site.document, [(end, end, f"\n{indent}{name}.start()")], safe=False)


def move_after_block(read: Event, start: Event) -> Repair | None:
    """Dedents the read and what follows it, so that the block ends before them."""
    site, block = read.site, start.site.statement
    statement, text = site.statement, site.document.text
    if not isinstance(block, ir.With) or statement not in block.body[1:] or not _in_one_function(site, start.site):
        return None
    assert statement is not None
    inner, outer = _indent(site, statement), _indent(site, block)
    if inner is None or outer is None:
        return None
    first = _line_start(text, statement.start)
    strings = [node for node in ir.within(block) if isinstance(node, ir.Constant | ir.FormattedText)]
    lines = re.finditer(rf"(?:(?<=[\r\n])|^){re.escape(inner)}", text[first : block.end])
    edits = [
        (first + line.start(), first + line.end(), outer)
        for line in lines
        if not any(string.start < first + line.start() < string.end for string in strings)
    ]
    # The strings of a nested definition are not among those that were spared.
    defines = any(isinstance(node, ir.Define | ir.DefineClass | ir.Lambda) for node in ir.within(statement))
    safe = statement is block.body[-1] and len(block.items) == 1 and not defines
    return Repair("Move after the block", site.document, edits, safe, (Claim(site.document, block.items[0].manager),))
