"""Shared fixtures: a small synthetic corpus, and a system trained on it."""

import shutil

import numpy as np
import pytest
from helpers import run_command, write_data_dir, write_lines
from hypothesis import settings

from svkit.data.synthetic import SyntheticPrompt
from svkit.features.synthesis import Voice, synthesize_utterance
from svkit.workflows.corpus_synthesis import synthesize_corpus

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SPEAKER_IDS = [f"s{index:02d}" for index in range(14)]
RECORDINGS_PER_SPEAKER = 8


@pytest.fixture(autouse=True)
def _use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _use_temporary_network_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("SVKIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def speech_samples():
    """Nine syllables of a synthetic male voice, at 16 kHz on the 16-bit scale."""
    rng = np.random.default_rng(0)
    return synthesize_utterance(Voice.generate(rng, is_female=False), np.arange(9), 0, rng)


@pytest.fixture(scope="session")
def voices_directory(tmp_path_factory):
    """Synthetic recordings of about 2 s each, from s00/0.wav to s13/7.wav."""
    directory = tmp_path_factory.mktemp("speech") / "voices"
    sex_by_speaker = {
        speaker_id: "m" if index % 2 else "f" for index, speaker_id in enumerate(SPEAKER_IDS)
    }
    prompts = [
        SyntheticPrompt(f"{index}.wav", syllable_count=9) for index in range(RECORDINGS_PER_SPEAKER)
    ]
    synthesize_corpus(directory, sex_by_speaker, prompts, seed=1, job_count=1)
    return directory


@pytest.fixture(scope="session")
def corpus_directory(voices_directory, tmp_path_factory):
    """background/ (8 speakers), enroll/ and test/ (6 others), all with features, and trials."""
    directory = tmp_path_factory.mktemp("corpus")
    background_speakers, evaluation_speakers = SPEAKER_IDS[:8], SPEAKER_IDS[8:]
    files_by_subset = {
        "background": _list_recordings(voices_directory, background_speakers, range(8)),
        "enroll": _list_recordings(voices_directory, evaluation_speakers, range(4)),
        "test": _list_recordings(voices_directory, evaluation_speakers, range(4, 8)),
    }
    data_directories = [
        write_data_dir(directory / subset, files) for subset, files in files_by_subset.items()
    ]
    run_command("make_mfcc", *data_directories)

    trial_lines = []
    for model_id in evaluation_speakers:
        for test_id in files_by_subset["test"]:
            label = "target" if test_id.startswith(model_id) else "nontarget"
            trial_lines.append(f"{model_id} {test_id} {label}")
    write_lines(directory / "trials", trial_lines)
    return directory


@pytest.fixture
def small_data_directory(voices_directory):
    """./small, which the test may modify: three speakers with two utterances each."""
    return write_data_dir("small", _list_recordings(voices_directory, SPEAKER_IDS[:3], range(2)))


@pytest.fixture(scope="session")
def trained_system_directory(corpus_directory, tmp_path_factory):
    """The default system, trained on the background speakers. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("trained") / "system"
    run_command("svkit", "train", corpus_directory / "background", directory)
    return directory


@pytest.fixture
def system_directory(trained_system_directory, tmp_path):
    """A copy of the trained system that the test may modify, with no speaker enrolled."""
    return shutil.copytree(trained_system_directory, tmp_path / "system")


def _list_recordings(voices_directory, speaker_ids, recording_indices):
    return {
        f"{speaker_id}-{index}": voices_directory / speaker_id / f"{index}.wav"
        for speaker_id in speaker_ids
        for index in recording_indices
    }
