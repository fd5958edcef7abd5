"""Every limit of the analysis. All but the two on effort bound the domain: past them, a value is only less precise."""

MOST_CALLS = 1000
"""Effort: calls followed for one profiler, in all passes on the way up to an entry point. Coverage reports it."""
MOST_REPLAYED_NODES = 50_000
"""Effort: nodes that one profiler's replay visits, beside `REPLAYED_NODES_PER_EVENT` for each of its events."""
REPLAYED_NODES_PER_EVENT = 30
FEW_CALLERS = 4
"""Up to so many files that call one function, each is run in full. It changes the cost, and no verdict."""

MOST_ALTERNATIVES = 8
MOST_CONSTRAINTS = 32
LARGEST_CONDITION = 16
MOST_ITEMS_KEPT = 64
MOST_OBJECTS_UNROLLED = 8
MOST_WIDENINGS = 3
LARGEST_NUMBER = 10**30
LONGEST_TEXT = 4096
LONGEST_REEXPORT = 32
MOST_CUTS = 64
LONGEST_PERIODIC_LOOP = 200
MOST_LOOPS_NOTED = 8
LONGEST_LOCKSTEP = 10_000

MOST_CONFIG_VALUES = 10_000
"""In one configuration file, with an alias counted as all that it stands for."""
DEEPEST_CONFIG = 40
"""Levels of nesting in one file, of files in a defaults list, and of references to references."""
DEEPEST_STRUCTURE = 6
"""Levels of dataclasses within dataclasses, which may hold themselves."""
MOST_SETTINGS_READ = 30_000
"""In one run. Past it no reference is resolved, since references to references can multiply without bound."""
MOST_CONFIG_FILES = 500
"""In one Hydra composition."""

MOST_LAUNCHES = 64
"""From one shell script, and iterations of one of its loops."""
MOST_SHELL_STATEMENTS = 10_000
"""Effort: statements followed for one shell script."""
DEEPEST_SCRIPT = 8
"""Levels of scripts and functions that call one another."""
MOST_CALLERS_OF_A_LAUNCH = 60
"""Effort: definitions whose callers are sought, on the way from the profilers up to the launched scripts."""
