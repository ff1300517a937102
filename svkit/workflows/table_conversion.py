"""Converting between utt2spk and spk2utt on standard output."""

import sys
from pathlib import Path

from svkit.io.tables import (
    Table,
    format_table_lines,
    group_by_value,
    invert_groups,
    join_groups,
    read_table,
)


def print_spk2utt(utt2spk_path: Path) -> None:
    utt2spk = read_table(utt2spk_path, field_count=1, table_name="utt2spk")
    _print_table(join_groups(group_by_value(utt2spk)))


def print_utt2spk(spk2utt_path: Path) -> None:
    _print_table(invert_groups(read_table(spk2utt_path, table_name="spk2utt"), spk2utt_path))


def _print_table(table: Table) -> None:
    sys.stdout.writelines(f"{line}\n" for line in format_table_lines(table))
