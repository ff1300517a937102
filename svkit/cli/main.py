"""Finding a command, parsing its arguments, and converting its errors to exit statuses.

Dispatch does not use cyclopts subcommands, so that a run imports only the requested command.
"""

import importlib
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

import svkit
from svkit.cli.kaldi_conventions import explain_unsupported_option, normalize_arguments
from svkit.cli.process_setup import configure_process, skip_final_garbage_collection
from svkit.errors import InputError, find_closest_match, quote_text

type Command = Callable[..., int | None]

# The directory of each group has this name both in the checkout and in svkit/cli.
GROUPS = {"step": "steps", "util": "utils"}
COMMANDS = {
    **dict.fromkeys(["init", "compare"], "svkit.cli.pretrained_commands"),
    **dict.fromkeys(
        ["train", "enroll", "verify", "identify", "speakers", "remove"],
        "svkit.cli.verifier_commands",
    ),
    **dict.fromkeys(["add-cohort", "set-threshold"], "svkit.cli.threshold_commands"),
    "new-recipe": "svkit.cli.utils.new_recipe",
}

_DECISION_COMMANDS = ("verify", "identify", "compare")  # Their status 0 means "accept".
_HELP_FLAGS = ("-h", "--help")
_ERROR_STATUS = 2
_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141


def main() -> NoReturn:
    """Run `svkit COMMAND`, `svkit step NAME` or `svkit util NAME`."""
    arguments = sys.argv[1:]
    if arguments and arguments[0] == "--version":
        print(svkit.__version__)
        sys.exit()
    if arguments and arguments[0] in GROUPS:
        group = arguments[0]
        _dispatch_command(f"svkit {group}", arguments[1:], list_programs(group), groups=[])
    _dispatch_command("svkit", arguments, COMMANDS, groups=list(GROUPS))


def _dispatch_command(
    prefix: str, arguments: list[str], module_by_command: Mapping[str, str], groups: Sequence[str]
) -> NoReturn:
    """Run the command that arguments[0] names. `prefix` is the command line before it."""
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        _print_command_list(prefix, module_by_command, groups)
        sys.exit(0 if arguments else _ERROR_STATUS)
    command_name = arguments[0].removesuffix(".py")
    if command_name not in module_by_command:
        command_name = command_name.replace("-", "_")
    if command_name not in module_by_command:
        closest_name = find_closest_match(command_name, [*module_by_command, *groups])
        _exit_with_message(
            f"error: unknown command {quote_text(arguments[0])}; the nearest is {closest_name}"
        )
    if command_name in _DECISION_COMMANDS:
        _refuse_misplaced_help(arguments[1:], f"{prefix} {command_name}")
    command = load_command(module_by_command[command_name], command_name)
    run(command, arguments[1:], f"{prefix} {command_name}")


def _refuse_misplaced_help(arguments: Sequence[str], program_name: str) -> None:
    """Exit if a help flag, such as a speaker named -h, would give status 0 without a decision."""
    options = itertools.takewhile(lambda argument: argument != "--", arguments)
    if len(arguments) > 1 and any(option in _HELP_FLAGS for option in options):
        _exit_with_message(
            "error: -h and --help take no other arguments; put -- before a name that starts with"
            f" a hyphen\n  See {program_name} --help."
        )


def _print_command_list(
    prefix: str, module_by_command: Mapping[str, str], groups: Sequence[str]
) -> None:
    summaries = {}
    for command_name, module_name in module_by_command.items():
        docstring = load_command(module_name, command_name).__doc__ or ""
        summaries[command_name] = docstring.partition("\n")[0]
    for group in groups:
        summaries[group] = f"Run one of the programs in {GROUPS[group]}/."
    print(f"Usage: {prefix} COMMAND [--help] ...\n")
    for name, summary in summaries.items():
        print(f"  {name:26}{summary}")


def launch_program(script_path: str) -> NoReturn:
    """Run the program that a launcher in steps/ or utils/ is named after."""
    path = Path(script_path).resolve()
    run(load_command(f"svkit.cli.{path.parent.name}.{path.stem}", path.stem))


def list_programs(group: str) -> dict[str, str]:
    """Return the module name of each program in `group`, which is "step" or "util"."""
    package_name = GROUPS[group]
    module_paths = sorted(Path(__file__).with_name(package_name).glob("[!_]*.py"))
    return {path.stem: f"svkit.cli.{package_name}.{path.stem}" for path in module_paths}


def load_command(module_name: str, command_name: str) -> Command:
    """Import a module, and return its function that has the command's name."""
    module = importlib.import_module(module_name)
    command: Command = getattr(module, command_name.replace("-", "_"))
    return command


def create_app(command: Command, program_name: str) -> App:
    """Return a parser for `command` that raises its errors instead of exiting."""
    app = App(
        name=program_name,
        version_flags=[],
        default_parameter=Parameter(negative_iterable=()),
        help_format="plaintext",
        result_action="return_value",
        exit_on_error=False,
        print_error=False,
        suppress_keyboard_interrupt=False,
    )
    app.default(command)
    return app


def run(command: Command, arguments: list[str] | None = None, program_name: str = "") -> NoReturn:
    """Run a function as a program. An error is one message on standard error and status 2."""
    configure_process()
    program_name = program_name or Path(sys.argv[0]).name
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        exit_status = create_app(command, program_name)(normalize_arguments(arguments))
        sys.stdout.flush()
    except CycloptsError as error:
        error.verbose = False
        message = str(error)
        if isinstance(error, UnknownOptionError):
            message = explain_unsupported_option(error.token.value) or message
        _exit_with_message(f"error: {message}\n  See {program_name} --help.")
    except InputError as error:
        _exit_with_message(str(error))
    except KeyboardInterrupt:
        _exit_with_message("interrupted; run the command again to resume", _INTERRUPTED_STATUS)
    except BrokenPipeError:
        os._exit(_BROKEN_PIPE_STATUS)
    except OSError as error:
        _exit_with_message(str(InputError(error.strerror or str(error), error.filename)))
    except MemoryError:
        _exit_with_message("error: out of memory; try a lower --nj")
    except Exception:  # A bug. Python would exit with 1, which `svkit verify` uses for "reject".
        _exit_with_message(traceback.format_exc())
    skip_final_garbage_collection()
    sys.exit(exit_status)


def _exit_with_message(message: str, exit_status: int = _ERROR_STATUS) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(exit_status)
