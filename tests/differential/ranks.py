"""Generated programs for two ranks, of which one or both profile.

Their process group is torch's fake one, which sends nothing, so the ranks can run one after another.
"""

from tests.differential.draft import Draft, Lines, Program, Wanted, guarded, indent, keywords, under
from tests.differential.loops import MODEL, write_loops, write_work
from tests.differential.schedules import enough_steps, random_plan, write_schedule

RANKS = 2
FAULTS = ["step-on-all-ranks", "stop-on-all-ranks", "name-without-rank", "name-without-step"]
_IS_LEADER = ["rank == 0", "not rank", "rank < 1", "dist.get_rank() == 0", "rank in (0,)", "is_main"]


def generate(draft: Draft, is_faulty: bool) -> Program:
    main = draft.main
    draft.fault = draft.random.choice(FAULTS) if is_faulty else None
    styles = ["all", "leader-saves", "placeholder", "unbound", "nullcontext", "stand-in"]
    if draft.fault:
        styles = {"step": styles[2:5], "stop": styles[2:4], "name": styles[:1]}[draft.fault[:4]]
    style = draft.pick("ranks", styles)
    plan = random_plan(draft, (2, 3) if draft.fault == "name-without-step" else (1, 1, 2))
    main.imports |= {"import os", "import torch.distributed as dist"}
    store = main.use("torch.testing._internal.distributed.fake_pg", "FakeStore")
    rank = draft.random.choice(["dist.get_rank()", 'int(os.environ["RANK"])', 'int(os.getenv("RANK", "0"))'])
    setup = [
        f'dist.init_process_group("fake", store={store}(), rank=int(os.environ["RANK"]), world_size={RANKS})',
        f"rank = {rank}",
        "is_main = rank == 0",
        *MODEL,
    ]
    options = {"schedule": write_schedule(draft, main, plan), "on_trace_ready": "save"}
    session = _write_session(
        draft, style, f"{main.torch('profile')}({keywords(options)})", enough_steps(draft, plan, plan.repeat, False)
    )
    wanted = Wanted(("traces",), plan.repeat * (RANKS if style == "all" else 1), plan.active)
    return draft.finish([*setup, *_write_handler(draft, style, plan.repeat), *session], wanted, RANKS)


def _write_handler(draft: Draft, style: str, windows: int) -> Lines:
    fields = []
    if style == "all" and draft.fault != "name-without-rank":
        fields.append(draft.random.choice(["{rank}", "{dist.get_rank()}", "{os.getpid()}", "{os.environ['RANK']}"]))
    if draft.fault != "name-without-step" and (windows > 1 or draft.chance(0.5)):
        fields.append("{p.step_num}")
    export = [f'p.export_chrome_trace(f"{"_".join(["trace", *fields])}.json")']
    return under("def save(p):", guarded(draft.random.choice(_IS_LEADER) if style == "leader-saves" else None, export))


def _write_session(draft: Draft, style: str, new: str, steps: int) -> Lines:
    main, choose = draft.main, draft.random.choice
    tests = {"unbound": _IS_LEADER, "placeholder": [*_IS_LEADER, "prof", "prof is not None"]}
    tests["nullcontext"] = tests["placeholder"]

    def use(method: str) -> Lines:
        is_guarded = style in tests and draft.fault != f"{method}-on-all-ranks"
        return guarded(choose(tests[style]) if is_guarded else None, [f"prof.{method}()"])

    loops = write_loops(draft, main, steps, write_work(draft, main, "training"), use("step"), step_first=False)
    leads = choose(_IS_LEADER)
    if style in ("placeholder", "unbound"):
        built = guarded(leads, [f"prof = {new}", "prof.start()"])
        return [*(["prof = None"] if style == "placeholder" else []), *built, *loops, *use("stop")]
    if style == "nullcontext":
        new = f"{new} if {leads} else {main.use('contextlib', 'nullcontext')}()"
    elif style == "stand-in":
        main.define("""
            class Idle:
                def __enter__(self):
                    return self

                def __exit__(self, *exception):
                    pass

                def step(self):
                    pass
            """)
        new = f"{new} if {leads} else Idle()"
    return [f"with {new} as prof:", *indent(loops)]
