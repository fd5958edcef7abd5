"""The length of a Transformers Trainer's `train`, in optimizer steps."""

import math
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from proflint.flow.domain.conditions import Doubt
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    Instance,
    Unknown,
    Value,
    as_count,
    defaults_of,
    integer,
    text,
)
from proflint.flow.footprint.summaries import Summary
from proflint.flow.interpreter import containers, objects
from proflint.flow.interpreter.arithmetic import truth
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.frameworks import driver
from proflint.flow.library.frameworks import transformers_names as names
from proflint.flow.library.frameworks.lengths import Lengths, doubt, is_unset, left_of, not_modelled
from proflint.flow.library.frameworks.sharing import Sharers, sharers
from proflint.flow.timeline.events import Resumption
from proflint.model.count import ANY, Count

_CHECKPOINT_NAME = re.compile(r"(?:.*[/\\])?checkpoint-(\d+)[/\\]?")


def of_training(m: Machine, built: Arguments, call: Arguments, callbacks: Sequence[Value], hooks: Summary) -> Lengths:
    """`built` are the Trainer's own arguments, and `call` those of `train`."""
    settings = built.get("args", 1)
    if not isinstance(settings, Instance) or settings.cls is not None:
        return Lengths()
    if unknown := list(_not_modelled(built, settings, call, hooks)):
        return Lengths().doubted(unknown)
    lengths = _resumed(m, _whole_run(m, built, settings, call.site), call)
    for why in _early_endings(built, callbacks, hooks):
        lengths = lengths.may_end_early(why)
    return lengths


def _not_modelled(built: Arguments, settings: Instance, call: Arguments, hooks: Summary) -> Iterator[Doubt]:
    for arguments, known in ((built, names.TRAINER_KEYWORDS), (call, names.TRAIN_KEYWORDS)):
        given = (name for name, value in arguments.keywords.items() if not is_unset(value))
        yield from (not_modelled(arguments.site_of(name), name) for name in given if name not in known)
    site = built.site_of("args", 1)
    for name, value in settings.cells.values.items():
        if isinstance(name, str) and name not in names.TRAINING_ARGUMENTS and not is_unset(value):
            yield not_modelled(site, name)
    if settings.cells.exposed:
        yield doubt(site, "these arguments go to code that proflint does not follow, which may change them")
    for name in sorted(hooks.assigned_attributes & {"max_steps", "global_step"}):
        yield doubt(call.site, f"a callback of this Trainer may change its `{name}`")


def _whole_run(m: Machine, built: Arguments, settings: Instance, site: Site) -> Lengths:
    """On one device, unless the launch or an argument says otherwise. More devices only make an epoch shorter."""
    max_steps, epochs, batch_size, accumulation, drop_last = (
        objects.as_data(m, objects.get_attribute(m, settings, name, site)) for name in names.DEFAULTS
    )
    rows = containers.measure(m, built.get("train_dataset", 3) or Unknown(), site)
    size, parts, updates = integer(batch_size) or 0, integer(accumulation) or 0, ANY
    sharing = {name for name in names.SHARING if not is_unset(settings.cells.values.get(name, NONE))}
    processes = sharers(m, site)
    if processes.number != 1:
        processes = processes if sharing <= names.SHARING_EVENLY else Sharers(None)
        sharing -= names.SHARING_EVENLY
    if size > 0 and parts > 0:
        drops = truth(m, drop_last)
        fewest, most = (rows.count.divided(size, round_up=up) for up in (drops is False, drops is not True))
        updates = processes.share(fewest.hull(most), drops if isinstance(drops, bool) else None)
        updates = updates.divided(parts, round_up=True)
    updates = Count(min(updates.low, 1), updates.high) if sharing else updates
    limit = integer(max_steps)
    if limit is None:
        return Lengths(batches=updates)
    if limit > 0:
        total = Count.exactly(limit)
        passes = total.divided(updates.exact, round_up=True) if updates.exact else Count(1, limit)
        return Lengths(passes, updates, total, defaults_of(max_steps))
    lengths = _by_epochs(epochs, updates)
    reason = "with `{}`, several processes may share the batches, and it is not known how many"
    doubts = [doubt(built.site_of("args", 1), reason.format(name)) for name in sorted(sharing)]
    defaults = defaults_of(max_steps, epochs, batch_size, accumulation, rows) | processes.defaults
    return replace(lengths, defaults=defaults).doubted(doubts or processes.doubts(site))


def _by_epochs(epochs: Value, updates: Count) -> Lengths:
    if not isinstance(epochs, Const) or not isinstance(epochs.value, float) or not 0 < epochs.value < math.inf:
        return Lengths(as_count(epochs), updates, as_count(epochs) * updates)
    high = None if updates.high is None else math.ceil(epochs.value * updates.high)
    return Lengths(Count.exactly(math.ceil(epochs.value)), updates, Count(math.ceil(epochs.value * updates.low), high))


def _resumed(m: Machine, lengths: Lengths, call: Arguments) -> Lengths:
    """The Trainer names each checkpoint for the step at which it saves it."""
    checkpoint = m.narrow(call.get_or("resume_from_checkpoint", 0, NONE)).as_text()
    if is_unset(checkpoint):
        return lengths
    name = _CHECKPOINT_NAME.fullmatch(text(checkpoint) or "")
    done = Count.exactly(int(name[1])) if name else ANY
    resumed = Resumption(call.site_of("resume_from_checkpoint", 0), done, is_checkpoint=True)
    if not name:
        return replace(lengths, resumed=resumed).may_end_early(doubt(resumed.site, resumed.note), after=0)
    total, per_epoch = left_of(lengths.total, done), lengths.batches.exact
    if total.high == 0 and not (per_epoch and done.low % per_epoch == 0):
        total = Count(int(bool(per_epoch) and done == lengths.total), 1)  # In mid-epoch, it steps before it checks.
    epochs = left_of(lengths.epochs, done.divided(per_epoch, round_up=False) if per_epoch else Count(0, done.low))
    epochs = Count(max(epochs.low, min(total.low, 1)), epochs.high)
    defaults = lengths.defaults | defaults_of(checkpoint)
    return replace(lengths, epochs=epochs, total=total, defaults=defaults, resumed=resumed)


def _early_endings(built: Arguments, callbacks: Sequence[Value], hooks: Summary) -> Iterator[Doubt]:
    site = built.site_of("callbacks")
    for name, place in driver.library_callbacks(callbacks, site):
        if name in names.CALLBACKS.modelled:
            yield doubt(place, f"`{name}` may end training early")
    for name in sorted(driver.STOPPING & hooks.assigned_attributes):
        yield doubt(site, f"a callback sets `{name}`, which may end training early")
    if not all(map(driver.is_in_sight, callbacks)):
        yield doubt(site, "a callback that proflint cannot see may end training early")
