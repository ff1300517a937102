"""Error rates and their confidence intervals. Only the `report` subpackage does layout."""
