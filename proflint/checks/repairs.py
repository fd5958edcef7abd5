"""Builds the text edits that mend a problem. Each function gives None where there is no one sensible edit."""

import re

from proflint.checks.problem import Repair
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Arguments
from proflint.flow.replay.history import History, is_batch_loop, outermost_loops
from proflint.flow.timeline.events import Event, Loop
from proflint.syntax import ir

_LINE_END = re.compile(r"\r\n|[\r\n]|\Z")
_STEP_CALL = re.compile(r"^[^#\n]*?(?<![\w.])(?P<owner>[\w.]+)\.step\(\)", re.MULTILINE)
_BATCH_HOOK = re.compile(r"^( +)def on_(step|train_batch)_end\b.*(\s*\n\1[ )].*)*", re.MULTILINE)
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


def replace_text(site: Site, text: str, title: str, safe: bool = True) -> Repair:
    return Repair(title, site.document, [(site.start, site.end, text)], safe)


def call_it(site: Site) -> Repair:
    return Repair(f"Call {site.text.rpartition('.')[2]}()", site.document, [(site.end, site.end, "()")])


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
    return Repair("Wrap in str()", arguments.site.document, [(start, start, "str("), (written.end, written.end, ")")])


def set_keywords(built: Arguments, values: dict[str, str]) -> Repair | None:
    site, text = built.site, built.site.document.text
    is_spelled_out = built.callee and len(built.written) == len(built.values())
    needs_torch = any(value.startswith("torch.") for value in values.values())
    if not is_spelled_out or (needs_torch and not re.search(r"^import torch(\.[\w.]+)?\s*(#|$)", text, re.MULTILINE)):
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
    return Repair(f"Pass {', '.join(values)}", site.document, edits, safe=not overrides)


def join_with_comma(operator: Site, is_profiler: bool) -> Repair | None:
    statement = operator.statement
    if not isinstance(statement, ir.With) or operator.text.strip() != "and":
        return None
    item = next(each for each in statement.items if each.manager.start <= operator.start < each.manager.end)
    if item.end != item.manager.end:
        return None
    if item.target is None or not is_profiler:
        # Entering anything but a profiler or a label changes what the program does.
        return Repair(
            "Separate with a comma", operator.document, [(operator.start, operator.end, ", ")], safe=is_profiler
        )
    binding = operator.document.text[item.end : item.target.end]
    edits = [(operator.start, operator.end, f"{binding}, "), (item.end, item.target.end, "")]
    return Repair("Separate with a comma", operator.document, edits, safe=False)


def _only_loop(loops: list[Loop]) -> Loop | None:
    """The one loop that a step belongs in: the innermost batch loop, if there is one."""
    candidates = list({loop.site.start: loop for loop in loops}.values())
    if len(candidates) != 1:
        return None
    inner = [each for each in outermost_loops(candidates[0].body) if is_batch_loop(each)]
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


def _append_to_loop(loop: Loop, line: str) -> tuple[_Edit, bool] | None:
    """The edit, and whether every iteration is sure to reach the new line."""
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
    return (end, end, f"\n{indent}{line}"), is_clear


def idle_step(start: Event, loop: Loop) -> Site | None:
    """A call in the loop that looks meant to step the profiler, for a profiler that is known never to be stepped."""
    statement, opening = loop.site.statement, start.site.statement
    if statement is None or opening is None:
        return None
    own_names = re.findall(
        r"(?<![\w.])[\w.]+?(?=\.start\b)|(?<=\bas )[\w.]+", start.site.document.text[opening.start : opening.header_end]
    )
    for call in _STEP_CALL.finditer(loop.site.document.text, statement.start, statement.end):
        if call["owner"] in own_names or "prof" in call["owner"].lower():
            return loop.site.narrowed(call.start("owner"), call.end())
    return None


def step_in_a_hook(start: Event) -> Site | None:
    """A call in a hook beside the start that looks meant to step a profiler which is known never to be stepped."""
    for site in start.site.call_stack():
        for hook in _BATCH_HOOK.finditer(site.document.text):
            for call in _STEP_CALL.finditer(site.document.text, hook.start(), hook.end()):
                if "prof" in call["owner"].lower():
                    return site.narrowed(call.start("owner"), call.end())
    return None


def add_step(start: Event, loops: list[Loop]) -> Repair | None:
    loop, site = _only_loop(loops), start.site
    statement, edits = site.statement, []
    if loop is None or statement is None or not _in_one_function(site, loop.site) or start.profiler.wrapper:
        return None
    around_loop = list(ir.enclosing(loop.site.statement))
    if isinstance(statement, ir.With) and statement in around_loop:
        item = next((each for each in statement.items if each.manager.start == site.start), None)
        # Under a guard, the manager may be a stand-in that has no step().
        if item is None or (start.facts and start.profiler.site.location != site.location):
            return None
        named = item.target or (None if isinstance(item.manager, ir.Call) else item.manager)
        if named is not None and not isinstance(named, ir.Name | ir.Attribute):
            return None
        name = site.narrowed(named.start, named.end).text if named else _unused_name(site.document.text)
        edits += [] if named else [(item.end, item.end, f" as {name}")]
    elif site.text.endswith(".start()") and any(each.siblings is statement.siblings for each in around_loop):
        name = site.text.removesuffix(".start()")
    else:
        return None
    appended = _append_to_loop(loop, f"{name}.step()")
    # The loop may be shared with callers for which some other code does step it.
    is_stepped_elsewhere = "." in name and f"{name}.step(" in site.document.text
    return appended and Repair(
        "Add step() to the loop", site.document, [*edits, appended[0]], appended[1] and not is_stepped_elsewhere
    )


def _unused_name(text: str) -> str:
    names = ("prof", "profiler", *(f"prof_{number}" for number in range(2, 1000)))
    return next(name for name in names if not re.search(rf"(?<![.\w]){name}\b", text))


def move_step(step: Event, loops: list[Loop], safe: bool = True) -> Repair | None:
    loop, site = _only_loop(loops), step.site
    statement, text = site.statement, site.document.text
    if loop is None or not isinstance(statement, ir.Evaluate) or not _in_one_function(site, loop.site):
        return None
    comment = _rest_of_line(site, statement)
    is_beside_loop = any(each.siblings is statement.siblings for each in ir.enclosing(loop.site.statement))
    if (
        comment is None
        or _indent(site, statement) is None
        or not is_beside_loop
        or text[statement.start : statement.end] != site.text
    ):
        return None
    appended = _append_to_loop(loop, site.text + comment)
    if appended is None:
        return None
    line_start, line_end = _line_start(text, statement.start), _line_end(text, statement.end)
    previous_end = line_start - (2 if text.endswith("\r\n", 0, line_start) else 1)
    if site.document.locate(line_start, line_start).line == 1:  # The first line of a notebook cell.
        previous_end = line_start
    if previous_end == appended[0][0]:
        edits = [(previous_end, line_end, appended[0][2])]
    else:
        edits = sorted([appended[0], (previous_end, line_end, "")])
    return Repair("Move step() into the loop", site.document, edits, safe and appended[1])


def add_start(history: History) -> Repair | None:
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
    is_stop_sure = stops[0].event.site.statement in statement.siblings
    return Repair("Start the profiler", site.document, [(end, end, f"\n{indent}{name}.start()")], is_stop_sure)


def move_after_block(read: Event, start: Event) -> Repair | None:
    """Dedents the read and what follows it, so that the block ends before them."""
    site, block = read.site, start.site.statement
    statement, text = site.statement, site.document.text
    if not isinstance(block, ir.With) or statement not in block.body[1:] or not _in_one_function(site, start.site):
        return None
    assert statement is not None
    inner, outer = _indent(site, statement), _indent(site, block)
    first, moved = _line_start(text, statement.start), text[statement.start : block.end]
    if inner is None or outer is None or '"""' in moved or "'''" in moved:
        return None
    lines = re.finditer(rf"(?:(?<=[\r\n])|^){re.escape(inner)}", text[first : block.end])
    edits = [(first + line.start(), first + line.end(), outer) for line in lines]
    return Repair(
        "Move after the block", site.document, edits, safe=statement is block.body[-1] and len(block.items) == 1
    )
