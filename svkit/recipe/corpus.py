"""For a recipe's first stage: converting a corpus into data directories and trial lists."""

from svkit.arrays import create_rng
from svkit.data.audio_scan import UtteranceInfo, filter_valid_utterances, write_scanned_data_dir
from svkit.data.data_dir import DataDir
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.enrollment_mixing import select_varieties
from svkit.data.file_discovery import (
    build_data_dir_from_files,
    build_data_dir_from_pattern,
    find_audio_files,
)
from svkit.data.splitting import cut_test_chunks, group_by_session, select_by_duration
from svkit.data.synthetic import SYNTHETIC_CORPUS_LABEL, SyntheticPrompt
from svkit.io.tables import read_table, write_table
from svkit.io.text import write_lines
from svkit.io.trials import build_all_pairs, write_trials
from svkit.runtime.task import Task
from svkit.workflows.corpus_preparation import Corpus
from svkit.workflows.corpus_synthesis import synthesize_corpus

__all__ = [
    "SYNTHETIC_CORPUS_LABEL",
    "Corpus",
    "DataDir",
    "SyntheticPrompt",
    "Task",
    "UtteranceInfo",
    "build_all_pairs",
    "build_data_dir_from_files",
    "build_data_dir_from_pattern",
    "create_rng",
    "cut_test_chunks",
    "filter_valid_utterances",
    "find_audio_files",
    "group_by_session",
    "read_data_dir",
    "read_table",
    "select_by_duration",
    "select_varieties",
    "synthesize_corpus",
    "write_lines",
    "write_scanned_data_dir",
    "write_table",
    "write_trials",
]
