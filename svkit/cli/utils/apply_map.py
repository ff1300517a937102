"""utils/apply_map.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import Flag


def apply_map(
    map_file: Path,
    table: Path = Path("/dev/stdin"),
    /,
    *,
    field_range: Annotated[
        str | None, Parameter(name=["--field", "-f"], allow_leading_hyphen=True)
    ] = None,
    permissive: Flag = False,
) -> None:
    """Print a table with its fields replaced by their values in a map.

    Args:
        map_file: Lines of a key and the fields that replace it.
        table: The lines to convert. Default: standard input.
        field_range: The columns to replace, from 1: 2, 2-4, 2- or -4. Default: all. Also
            spelled -f.
        permissive: Keep a field that the map lacks, with a warning, instead of failing.
    """
    from svkit.workflows.line_filters import print_mapped_lines

    print_mapped_lines(map_file, table, field_range=field_range, permissive=permissive)
