"""Which part of a generated program runs on another thread, and how it gets there."""

from tests.differential.draft import Draft, Lines, under
from tests.differential.schedules import Plan

ALL_THREADS = "torch._C._profiler._ExperimentalConfig(profile_all_threads=True)"
THREADED_SHARE = 0.2


def choose_threading(draft: Draft, plan: Plan | None, step_first: bool) -> None:
    """Apart from the fault that is named for it, each choice leaves the profile as it would be on one thread."""
    options = ["everything"]
    if draft.fault is None and draft.traits["results"] != "stacks":
        options += ["a side job", "work, with all threads recorded"]
        if plan and plan.lead and plan.repeat and not step_first:
            options.append("work, whose steps open and close each window")
    if draft.fault == "work-on-thread":
        options = ["work"]
    elif draft.fault == "stop-on-thread" or not draft.chance(THREADED_SHARE):
        options = ["none"]
    draft.pick("thread", options)


def on_another_thread(draft: Draft, name: str, body: Lines) -> Lines:
    """Runs `body` there, and waits for it."""
    main, ways = draft.main, ["pool", "map", "to_thread", "executor"]
    # These would keep an exception from the exit status.
    ways += ["thread", "timer", "subclass"] if draft.fault in (None, "work-on-thread", "stop-on-thread") else []
    way, function = draft.pick("thread by", ways), under(f"def {name}(*ignored):", body)
    main.imports.add("import threading" if way in ("thread", "timer", "subclass") else "import asyncio")
    waiting = ["worker.start()", "worker.join()"]
    match way:
        case "thread":
            return [*function, f"worker = threading.Thread(target={name})", *waiting]
        case "timer":
            return [*function, f"worker = threading.Timer(0, {name})", *waiting]
        case "subclass":
            worker = under("class Worker(threading.Thread):", under("def run(self):", [f"{name}()"]))
            return [*function, *worker, "worker = Worker()", *waiting]
        case "to_thread":
            return [*function, f"asyncio.run(asyncio.to_thread({name}))"]
        case "executor":
            handing = [f"await asyncio.get_running_loop().run_in_executor(None, {name})"]
            return [*function, *under("async def hand_over():", handing), "asyncio.run(hand_over())"]
    call = f"pool.submit({name}).result()" if way == "pool" else f"list(pool.map({name}, [0]))"
    return [*function, *under(f"with {main.use('concurrent.futures', 'ThreadPoolExecutor')}(2) as pool:", [call])]
