"""Generate docs/steps.md from the programs' signatures: python tools/reference.py"""

from collections.abc import Mapping
from pathlib import Path

from cyclopts import Argument

from svkit.cli.main import COMMANDS, Command, create_app, list_programs, load_command

REFERENCE_PATH = Path(__file__).resolve().parent.parent / "docs/steps.md"
INTRODUCTION = """# Commands, steps and utilities

Generated from the programs' signatures by `python tools/reference.py`.

`steps/NAME.py` is `svkit step NAME`, and `utils/NAME.py` is `svkit util NAME`. An error in the
input gives one message and exit status 2. A step writes its output atomically, skips work that is
up to date, resumes after an interruption, and keeps its log and its manifest in `log/` next to the
output. It shows a progress bar on a terminal, or anywhere with `SVKIT_PROGRESS=1`.
"""
SHARED_OPTIONS = (
    "--config",
    "--nj",
    "--cmd",
    "--num-threads",
    "--columns",
    "--speakers",
    "--audio-root",
    "--channel",
    "--allow-commands",
    "--skip-bad",
)


def generate_reference() -> str:
    """Return the Markdown text of the reference."""
    sections = [
        ("Commands", "svkit {}", COMMANDS),
        ("Steps", "{}.py", list_programs("step")),
        ("Utilities", "{}.py", list_programs("util")),
    ]
    shared_descriptions: dict[str, str] = {}
    blocks = []
    for title, name_template, module_by_command in sections:
        blocks.append(f"## {title}\n")
        for command_name, module_name in module_by_command.items():
            command = load_command(module_name, command_name)
            program_name = name_template.format(command_name)
            blocks += _format_program(command, program_name, shared_descriptions)
    shared_table = _format_table({name: shared_descriptions[name] for name in SHARED_OPTIONS})
    return "\n".join([INTRODUCTION, "## Shared options\n", shared_table, *blocks])


def _format_program(
    command: Command, program_name: str, shared_descriptions: dict[str, str]
) -> list[str]:
    """Return the Markdown blocks of one program.

    The first use of a shared option adds its description to `shared_descriptions`. A program
    that describes the option differently lists it in its own table.
    """
    usage_words = [program_name]
    descriptions = {}
    shared_names = []
    app = create_app(command, program_name)
    for argument in app.assemble_argument_collection(parse_docstring=True):
        if not argument.show:
            continue
        name, description = argument.name, _describe_argument(argument)
        if not name.startswith("--"):
            _, is_variadic = argument.token_count()
            usage_words.append(f"{name}..." if is_variadic else name)
        if name in SHARED_OPTIONS:
            shared_descriptions.setdefault(name, description)
        if shared_descriptions.get(name) == description:
            shared_names.append(f"`{name}`")
        else:
            descriptions[name] = description
    summary = (command.__doc__ or "").partition("\nArgs:")[0].strip()
    blocks = [f"### `{' '.join(usage_words)}`\n", f"{summary}\n", _format_table(descriptions)]
    if shared_names:
        blocks.append(f"Shared options: {', '.join(shared_names)}.\n")
    return blocks


def _describe_argument(argument: Argument) -> str:
    description = " ".join((argument.parameter.help or "").split())
    default = argument.field_info.default
    if type(default) in (int, float, str, tuple) and default not in ("", ()):
        description += f" Default: {default}."
    return description


def _format_table(descriptions: Mapping[str, str]) -> str:
    rows = [f"| `{name}` | {description} |\n" for name, description in descriptions.items()]
    return "".join(["| Argument | Meaning |\n| --- | --- |\n", *rows])


if __name__ == "__main__":
    REFERENCE_PATH.write_text(generate_reference(), "utf-8")
