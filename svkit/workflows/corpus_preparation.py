"""The part of a recipe's data preparation that does not depend on the corpus's layout."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.audio_scan import UtteranceInfo, filter_valid_utterances
from svkit.data.audio_segments import list_referenced_files
from svkit.data.data_dir import DataDir
from svkit.data.splitting import find_duplicate_utterances
from svkit.errors import format_id_list
from svkit.io.text import write_lines
from svkit.runtime.parallel import Workers
from svkit.runtime.task import Task

logger = logging.getLogger("svkit")


@dataclass
class Corpus:
    """A corpus's tables, the label that accompanies its metrics, and notes for its report."""

    data_dir: DataDir
    label: str
    notes: list[str]

    def create_task(
        self,
        script_path: str | Path,
        output_directory: Path,
        settings: object,
        audio_options: AudioOptions,
        job_count: int | None,
        config_paths: Sequence[Path] = (),
    ) -> Task:
        """Return a task that is stale when the script, the corpus or `settings` changes."""
        return Task(
            Path(script_path).stem,
            output_directory,
            inputs=[Path(script_path), *self.data_dir.list_files()],
            referenced_files=list_referenced_files(self.data_dir, audio_options),
            config_paths=config_paths,
            settings=[
                self.data_dir.tables,
                settings,
                audio_options.channel,
                audio_options.skip_bad,
            ],
            is_directory=True,
            job_count=job_count,
        )

    def remove_invalid_utterances(
        self, audio_options: AudioOptions, workers: Workers
    ) -> dict[str, UtteranceInfo]:
        """Drop duplicates, and unusable audio if `skip_bad` is set, and update the description.

        Returns:
            The duration, sample rate and fingerprints of each usable utterance.
        """
        usable_data, scan = filter_valid_utterances(self.data_dir, audio_options, workers)
        if scan.unusable:
            self.label += f"; {len(scan.unusable)} unusable recordings left out"
        duplicate_ids = find_duplicate_utterances(scan.usable, usable_data.utt2spk)
        if duplicate_ids:
            id_list = format_id_list(sorted(duplicate_ids))
            note = f"{len(duplicate_ids)} recordings repeat others and were dropped: {id_list}."
            logger.warning("%s", note)
            self.notes.append(note)
        self.data_dir = usable_data.exclude_utterances(duplicate_ids)
        return scan.usable

    def write_description(self, path: Path) -> None:
        """Write the label and then the notes, as `--about` expects them."""
        write_lines(path, [self.label, *self.notes])
