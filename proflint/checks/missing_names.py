"""The part of `invalid-argument` about names that a module, a profiler or its results lack."""

from collections.abc import Iterable

from proflint.checks import repairs
from proflint.checks.invalid import NEW_API, OLD_API, SIGNATURES, invalid, out_of_its_time, suggestion, unless_newer
from proflint.checks.problem import Problem, Repair
from proflint.checks.registry import CannotTell
from proflint.flow.domain.conditions import Origin, depends_on, gaps_in, varies
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import External
from proflint.flow.timeline.events import Use
from proflint.flow.timeline.tracked import Profiler, Results
from proflint.model import fields, signatures
from proflint.model.signatures import Names, Version
from proflint.source.spelling import near_miss
from proflint.syntax import ir
from proflint.syntax.facts import outline_of


def missing_name(use: Use, version: Version | None) -> Problem | None:
    if isinstance(use.subject, Profiler):
        return _of_a_profiler(use, use.subject, version)
    if isinstance(use.subject, Results):
        return (_of_a_row if use.kind == "row" else _of_a_list)(use, use.subject, version)
    assert isinstance(use.subject, External)
    return (_submodule if use.kind == "submodule" else _of_a_module)(use, use.subject.name, version)


def guarded_field(use: Use) -> CannotTell | None:
    """Code that serves both events and averages may read a field of one kind under a guard that tells them apart."""
    row = use.subject
    if use.kind != "row" or use.is_hedged or not isinstance(row, Results):
        return None
    kinds = {kind for kind, members in signatures.ROW_MEMBERS.items() if use.name in members}
    guards = tuple(
        constraint for constraint in set(use.constraints) - set(row.profiler.constraints) if not varies(constraint[0])
    )
    if (
        not kinds
        or row.kind in kinds
        or not (depends_on(guards, Origin.UNSEEN) or depends_on(guards, Origin.MEMBERSHIP))
    ):
        return None
    reason = f"these rows have no `{use.name}`, and guards that proflint cannot decide say whether it is read"
    return CannotTell(use.arguments.site, reason, gaps_in(guards), about=row.profiler)


def _rename(site: Site, name: str, near: str) -> Repair | None:
    return repairs.replace_text(site, near, f"Rename to `{near}`") if site.text == name else None


def _current(names: Names, version: Version | None) -> list[str]:
    return signatures.names_in(names, version or signatures.NEWEST_TORCH)


def _of_a_profiler(use: Use, profiler: Profiler, version: Version | None) -> Problem | None:
    site, name, known = use.arguments.site, use.name, signatures.MEMBERS[profiler.api]
    if name == "__call__":
        return invalid(site, "a profiler is not a decorator", "TypeError", "put the function's body in a `with` block")
    if name in known:
        return out_of_its_time(site, name, known[name], version, "AttributeError")
    message = f"{'an' if profiler.is_emitter else 'a'} `{SIGNATURES[profiler.api][0]}` has no `{name}`"
    if help := _where_it_belongs(profiler, name):
        problem = invalid(site, message, "AttributeError", help)
    elif near := near_miss(name, known):
        problem = invalid(site, message, "AttributeError", f"did you mean `{near}`?", _rename(site, name, near))
    elif depends_on(tuple(set(use.constraints) - set(profiler.constraints)), Origin.UNSEEN):
        return None  # The guard may be asking for the plug-in that adds it.
    else:
        problem = unless_newer(invalid(site, message, "AttributeError", suggestion(name, known)), version)
    problem.related = [(profiler.site, "built here")]
    return problem


def _where_it_belongs(profiler: Profiler, name: str) -> str | None:
    """The help for a name that another kind of profiler has."""
    is_of_new, is_of_old = name in signatures.MEMBERS["profile"], name in signatures.MEMBERS["autograd"]
    if profiler.is_emitter and (is_of_new or is_of_old):
        return f"an emitter only marks operators for another tool, in a `with` block; for results, use `{NEW_API}`"
    if is_of_old and profiler.api == "profile":
        instead = {"table": "key_averages().table", "function_events": "events()"}.get(name, f"profiler.{name}")
        return f"that belongs to `{OLD_API}`; use `{instead}`"
    if is_of_new:
        return f"that belongs to `{NEW_API}`; use that class" + ", or a `with` block" * (name in ("start", "stop"))
    return None


def _of_a_list(use: Use, rows: Results, version: Version | None) -> Problem | None:
    site, (container, _, name) = use.arguments.site, use.name.partition(".")
    known = signatures.EVENT_LIST_MEMBERS
    if container == "list" and name in known:
        message = f"slicing, sorting or filtering the rows gives a plain list, which has no `{name}`"
        help = "call it on the whole result" + ", with `sort_by=` and `row_limit=`" * (name == "table")
        return invalid(site, message, "AttributeError", help)
    message = f"{'a list of rows' if container == 'list' else 'an `EventList`'} has no `{name}`"
    if name in signatures.ROW_MEMBERS[rows.kind]:
        return invalid(site, message, "AttributeError", "that is a field of each row: loop over the list")
    if near := container != "list" and near_miss(name, known):
        return invalid(site, message, "AttributeError", f"did you mean `{near}`?", _rename(site, name, near))
    return unless_newer(invalid(site, message, "AttributeError", "remove it"), version)


def _of_a_row(use: Use, row: Results, version: Version | None) -> Problem | None:
    site, name, known = use.arguments.site, use.name, signatures.ROW_MEMBERS[row.kind]
    if name.startswith("_") or name in row.profiler.added_to_rows or name in signatures.RENAMED_ROW_ATTRIBUTES:
        return None  # `deprecated-api` speaks for the last.
    if name in known:
        return out_of_its_time(site, name, known[name], version, "AttributeError")
    if not fields.PLUG_IN_DEVICES.isdisjoint(name.split("_")):
        return None
    message = f"{'an event' if row.kind == 'events' else 'a row of `key_averages()`'} has no `{name}`"
    near = "key" if name == "name" else near_miss(name, _current(known, version))
    if near != "key" and name in signatures.ROW_MEMBERS["events"]:
        problem = invalid(site, message, "AttributeError", "only single events have it: loop over `events()`")
        problem.habit = "a field of single events"
        return problem
    if near:
        return invalid(site, message, "AttributeError", f"did you mean `{near}`?")
    return unless_newer(invalid(site, message, "AttributeError", suggestion(name, _current(known, version))), version)


def _submodule(use: Use, owner: str, version: Version | None) -> Problem | None:
    site, name = use.arguments.site, use.name
    message = f"there is no module `{owner}.{name}`"
    if name in signatures.NAMESPACES[owner]:
        return invalid(site, message, "ModuleNotFoundError", f"that is a name in it: `from {owner} import {name}`")
    home = next((module for module in sorted(signatures.MODULES) if module.endswith(f".{name}")), None)
    problem = invalid(site, message, "ModuleNotFoundError", f"use `{home}`" if home else f"import from `{owner}`")
    return problem if home else unless_newer(problem, version)


def _of_a_module(use: Use, owner: str, version: Version | None) -> Problem | None:
    site, name, known = use.arguments.site, use.name, signatures.NAMESPACES[owner]
    error = "ImportError" if isinstance(site.statement, ir.Import) else "AttributeError"
    current, message = _current(known, version), f"`{owner}` has no `{name}`"
    if name in known:
        return out_of_its_time(site, f"{owner}.{name}", known[name], version, error, near_miss(name, current))
    is_module = owner in signatures.MODULES
    if is_module and (home := _home_of(name, owner)):
        return invalid(site, message, error, f"use `{home}.{name}`")
    if is_module and name in signatures.PROFILE_METHODS:
        return invalid(site, message, error, f"that is a method of a profiler: call `prof.{name}(...)`")
    is_activity = owner.endswith("ProfilerActivity")
    spelled = {option.lower(): option for option in current} | ({"gpu": "CUDA"} if is_activity else {})
    if near := spelled.get(name.lower()) or (not is_activity and _misspelling_of(name, current)):
        return invalid(site, message, error, f"did you mean `{near}`?", _rename(site, name, near))
    if is_activity and _is_for_a_plug_in(name, site):
        return None
    # A plug-in for a device adds its activity, whichever torch it is.
    is_of_torch = owner.startswith("torch.") and not is_activity
    return unless_newer(invalid(site, message, error, suggestion(name, current)), version if is_of_torch else None)


def _home_of(name: str, wrong: str) -> str | None:
    """Of the modules of the same library that have this name, the one that is quickest to write."""
    library = wrong.partition(".")[0]
    homes = (module for module in signatures.MODULES if name in signatures.NAMESPACES.get(module, ()))
    homes = (module for module in homes if module.startswith(library) and module != "torch.cuda.profiler")
    return min((module for module in homes if not module.endswith(".itt")), key=len, default=None)


def _misspelling_of(name: str, known: Iterable[str]) -> str | None:
    """A known name with a word added, such as `ProfilerActivityConfig`, is more likely a new one."""
    near = near_miss(name, known)
    return None if near and near in name and len(name) > len(near) + 2 else near


def _is_for_a_plug_in(activity: str, site: Site) -> bool:
    """Whether the code names that device elsewhere too, to import its plug-in or to test for it."""
    outline = outline_of(site.document)
    names = [binding.submodule or binding.module for bindings in outline.imports.values() for binding in bindings]
    for definition in outline.definitions:
        names += [*definition.mentions.names, *definition.mentions.attributes, *definition.mentions.strings]
    separators = str.maketrans("._:", "   ")
    return any(activity.lower() in name.translate(separators).split() for name in names)
