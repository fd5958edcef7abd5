"""The part of `invalid-argument` about names that a profiler or a module lacks."""

import re
from collections.abc import Iterable, Iterator

from proflint.checks import repairs
from proflint.checks.invalid import NEW_API, OLD_API, SIGNATURES, invalid, suggestion, unless_newer
from proflint.checks.problem import Problem
from proflint.flow.domain.conditions import Origin, depends_on
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import External
from proflint.flow.timeline.events import Use
from proflint.flow.timeline.tracked import Profiler
from proflint.model import signatures
from proflint.model.signatures import Version
from proflint.source.spelling import near_miss
from proflint.syntax import ir


def missing_member(use: Use, name: str, version: Version | None) -> Iterator[Problem]:
    assert isinstance(use.subject, Profiler)
    api = use.subject.api
    is_new = api == "profile"
    own, other = signatures.MEMBERS[api], signatures.MEMBERS["autograd" if is_new else "profile"]
    is_sure = True
    site, near, repair = use.arguments.site, near_miss(name, own), None
    if name == "__call__":
        yield invalid(site, "a profiler is not a decorator", "TypeError", "put the function's body in a `with` block")
        return
    if use.subject.is_emitter and name in {*other, *signatures.AUTOGRAD_PROFILE_MEMBERS}:
        help = f"an emitter only marks operators for another tool, in a `with` block; for results, use `{NEW_API}`"
    elif name in other and is_new:
        instead = {"table": "key_averages().table", "function_events": "events()"}.get(name, f"profiler.{name}")
        help = f"that belongs to `{OLD_API}`; use `{instead}`"
    elif name in other:
        help = f"that belongs to `{NEW_API}`; use that class" + (
            ", or a `with` block" if name in ("start", "stop") else ""
        )
    elif near is not None:
        help, repair = f"did you mean `{near}`?", repairs.replace_text(site, near, f"Rename to `{near}`")
    elif depends_on(tuple(set(use.facts) - set(use.subject.facts)), Origin.UNSEEN):
        return  # The guard may be asking for the plug-in that adds it.
    else:
        help, is_sure = suggestion(name, own), False
    problem = invalid(
        site,
        f"{'an' if use.subject.is_emitter else 'a'} `{SIGNATURES[api][0]}` has no `{name}`",
        "AttributeError",
        help,
        repair,
    )
    problem.related = [(use.subject.site, "built here")]
    yield problem if is_sure else unless_newer(problem, version)


def _misspelling_of(name: str, known: Iterable[str]) -> str | None:
    """A known name with a word added, such as `ProfilerActivityConfig`, is more likely a new one."""
    near = near_miss(name, known)
    return None if near and near in name and len(name) > len(near) + 2 else near


def missing_name(use: Use, name: str, version: Version | None) -> Iterator[Problem]:
    assert isinstance(use.subject, External)
    owner, site = use.subject.name, use.arguments.site
    known, message = signatures.NAMESPACES[owner], f"`{owner}` has no `{name}`"
    error = "ImportError" if isinstance(site.statement, ir.Import) else "AttributeError"
    is_module = not owner.endswith("ProfilerActivity")
    spelled = {each.lower(): each for each in known} | ({} if is_module else {"gpu": "CUDA"})
    if is_module and (home := next((each for each, names in signatures.NAMESPACES.items() if name in names), None)):
        yield invalid(site, message, error, f"use `{home}.{name}`")
    elif is_module and name in signatures.PROFILE_METHODS:
        yield invalid(site, message, error, f"that is a method of a profiler: call `prof.{name}(...)`")
    elif near := spelled.get(name.lower()) or (is_module and _misspelling_of(name, known)):
        repair = repairs.replace_text(site, near, f"Rename to `{near}`") if site.text == name else None
        yield invalid(site, message, error, f"did you mean `{near}`?", repair)
    elif is_module or not _is_for_a_plug_in(name, site):
        # A plug-in for a device adds its activity, whichever torch it is.
        problem = invalid(site, message, error, suggestion(name, known))
        yield unless_newer(problem, version if is_module else None)


def _is_for_a_plug_in(activity: str, site: Site) -> bool:
    """Whether the code names that device elsewhere too, to import its plug-in or to test for it."""
    return bool(re.search(rf"(?<![a-z]){re.escape(activity.lower())}(?![a-z])", site.document.text))
