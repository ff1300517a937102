"""Loading a cohort's recordings from files, directories and data directories."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.audio_input import Audio
from svkit.data.data_dir_reading import read_source_data_dir
from svkit.data.datasets import AudioDataset
from svkit.data.file_discovery import find_audio_files
from svkit.errors import NoDecision, quote_text
from svkit.systems.trained_model import TrainedModel
from svkit.verifier.audio_encoding import MIN_SPEECH_SECONDS, encode_audio, format_no_speech_warning
from svkit.workflows.enrollment import EncodedRecording, encode_recordings


def iter_cohort_recordings(
    model: TrainedModel, sources: Iterable[Audio], options: AudioOptions, warnings: list[str]
) -> Iterator[EncodedRecording]:
    """Yield the recordings that hold speech, and append a warning for each of the others."""
    for number, source in enumerate(sources, 1):
        if not isinstance(source, str | os.PathLike) or not Path(source).is_dir():
            try:
                yield encode_audio(model, source, options.channel, f"recording {number}").recording
            except NoDecision as error:
                warnings.append(format_no_speech_warning(str(error.path)))
        elif Path(source, "wav.scp").exists():
            yield from _iter_data_directory(model, Path(source), options, warnings)
        else:
            paths = [path for path, _ in find_audio_files(Path(source), "**/*.audio")]
            yield from iter_cohort_recordings(model, paths, options, warnings)


def _iter_data_directory(
    model: TrainedModel, directory: Path, options: AudioOptions, warnings: list[str]
) -> Iterator[EncodedRecording]:
    data_dir = read_source_data_dir(directory, allow_unlabeled=True)
    dataset = AudioDataset(data_dir, model.input_spec, options)
    loader = dataset.create_part_loader(sorted(dataset.seconds))
    utterances = (utterance for utterance in loader() if utterance.seconds)
    speech_ids = set()
    for recording in encode_recordings(model, utterances):
        if recording.seconds >= MIN_SPEECH_SECONDS:
            speech_ids.add(recording.utterance_id)
            yield recording
    non_speech_ids = dataset.seconds.keys() - speech_ids - loader.unusable.keys()
    warnings += map(format_no_speech_warning, sorted(non_speech_ids))
    for utterance_id, reason in (dataset.unusable | loader.unusable).items():
        warnings.append(f"skipped {quote_text(utterance_id)}: {reason.message}")
