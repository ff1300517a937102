"""utils/new_recipe.py"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def new_recipe(
    output_directory: Annotated[Path, Parameter(name="FOLDER")],
    /,
    *,
    template_name: Annotated[
        Literal["cids", "mandarin_sichuan", "custom"], Parameter(name="--from")
    ] = "cids",
) -> None:
    """Copy a working recipe to any directory, for editing.

    Args:
        output_directory: The directory to write, which must be new or empty.
        template_name: The recipe to copy.
    """
    from svkit.workflows.recipe_creation import create_recipe

    create_recipe(output_directory, template_name)
