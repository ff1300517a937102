"""utils/filter_scp.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import Flag


def filter_scp(
    id_list: Path,
    table: Path = Path("/dev/stdin"),
    /,
    *,
    field_number: Annotated[int, Parameter(name=["--field", "-f"])] = 1,
    exclude: Flag = False,
) -> None:
    """Print the lines of a table whose id is in a list, in their original order.

    Args:
        id_list: A file whose first column holds the ids.
        table: The lines to filter. Default: standard input.
        field_number: The table's column that holds the id, from 1. Also spelled -f.
        exclude: Print the other lines instead.
    """
    from svkit.workflows.line_filters import print_filtered_lines

    print_filtered_lines(id_list, table, field_number=field_number, exclude=exclude)
