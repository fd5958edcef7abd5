"""The command line. Each subcommand is the attribute `command` of the module with its name, imported on use."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from proflint import __version__
from proflint.bugs import describe_bug

COMMANDS = ("check", "rules", "explain", "schedule", "verify", "run", "trace", "lsp", "debug")
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            args = ["check", *args]
        if args[0] == "check":
            _collect_garbage_rarely()
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        """Keeps exit code 1 for findings: click would use it for Ctrl-C and closed pipes, and Python for bugs."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except BrokenPipeError:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_PIPE_CLOSED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except OSError as error:
            raise Failure(str(error)) from error
        except Exception as error:
            raise Failure(describe_bug(error)) from error


def _collect_garbage_rarely() -> None:
    """A check is short and keeps most of what it allocates, so Python's collections, the last above all, are waste."""
    gc.set_threshold(2_000_000)
    atexit.register(gc.freeze)


class Failure(click.ClickException):
    """Ends a command with a one-line message and exit code 2."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        from proflint.report.terminal import printable

        super().__init__(printable(message))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="proflint %(version)s")
def main() -> None:
    """Find misuse of the PyTorch profiler before the job runs.

    `proflint [PATH]...` is short for `proflint check [PATH]...`; see `proflint check --help` for its options.
    """
