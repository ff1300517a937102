"""Dividing a corpus into enrollment and test speech, and its speakers into folds with cohorts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from svkit.recipe import AudioOptions, InputError, Settings, quote_text, raise_combined_errors
from svkit.recipe.corpus import (
    Corpus,
    DataDir,
    group_by_session,
    select_varieties,
    write_lines,
    write_scanned_data_dir,
    write_table,
)

MIN_SPEAKERS_FOR_FIXED_COHORT = 32  # With this many, every third speaker is in the only cohort.
MIN_BEST_SYSTEM_COHORT = 5  # The minimum that svkit's best system trains on.


class Fold(NamedTuple):
    claimed_speakers: list[str]
    cohort_speakers: list[str]


def write_folds(
    corpus: Corpus,
    output_directory: Path,
    settings: Settings,
    audio_options: AudioOptions,
    job_count: int | None,
    config_paths: Sequence[Path],
) -> None:
    """Write train/, test/, folds/, the lists models and tests, and the files about and state."""
    protocol = settings.protocol
    task_settings = [corpus.label, corpus.notes, protocol.folds, protocol.compare_with]
    task = corpus.create_task(
        __file__, output_directory, task_settings, audio_options, job_count, config_paths
    )

    def write_outputs() -> None:
        directory = task.staged_output
        varieties = select_varieties(corpus.data_dir)
        infos = corpus.remove_invalid_utterances(audio_options, task.workers)
        data_dir = corpus.data_dir
        utt2role = data_dir.tables.get("utt2role") or assign_roles(data_dir)
        folds = create_folds(data_dir, protocol.folds)
        model_ids = sorted(speaker for fold in folds.values() for speaker in fold.claimed_speakers)
        require_both_roles(data_dir, utt2role, model_ids, varieties)

        training_ids = dict.fromkeys(key for key, role in utt2role.items() if role == "train")
        test = data_dir.select_speakers(model_ids).exclude_utterances(training_ids)
        write_scanned_data_dir(data_dir.select_utterances(training_ids), infos, directory / "train")
        write_scanned_data_dir(test, infos, directory / "test")
        write_lines(directory / "models", model_ids)
        write_lines(directory / "tests", sorted(test.utt2spk))
        for name, fold in folds.items():
            write_lines(directory / "folds" / name / "speakers", fold.claimed_speakers)
            write_lines(directory / "folds" / name / "cohort", fold.cohort_speakers)

        state = {
            "folds": " ".join(folds),
            "first_variety": varieties.first,
            "second_variety": varieties.second,
        }
        cohort_size = min(len(fold.cohort_speakers) for fold in folds.values())
        if cohort_size >= MIN_BEST_SYSTEM_COHORT or protocol.compare_with == "neural":
            state["best_system"] = protocol.compare_with
        write_table(directory / "state", state)

        cohorts = f"a cohort of {cohort_size} others"
        if len(folds) > 1:
            cohorts = f"{len(folds)} rotating folds; no counted trial has a speaker in its cohort"
        corpus.notes.append(f"{len(model_ids)} speakers, with {cohorts}.")
        corpus.write_description(directory / "about")

    task.run(write_outputs)


def assign_roles(data_dir: DataDir) -> dict[str, str]:
    """Return utt2role, with every third of a speaker's recordings in each variety as a test.

    A recording is divided between enrollment and test only if it is the speaker's only one.
    """
    utt2lang = data_dir.tables["utt2lang"]
    utt2role: dict[str, str] = {}
    for utterance_ids in data_dir.spk2utt.values():
        for variety in {utt2lang[utterance_id] for utterance_id in utterance_ids}:
            variety_ids = [key for key in utterance_ids if utt2lang[key] == variety]
            groups = group_by_session(data_dir, variety_ids)
            if len(groups) == 1:
                groups = [[utterance_id] for utterance_id in variety_ids]
            for index, group in enumerate(groups):
                utt2role |= dict.fromkeys(group, "test" if index % 3 == 1 else "train")
    return utt2role


def require_both_roles(
    data_dir: DataDir,
    utt2role: Mapping[str, str],
    speaker_ids: Sequence[str],
    varieties: Sequence[str],
) -> None:
    """Raise an InputError unless each speaker has training and test speech in each variety."""
    utt2lang = data_dir.tables["utt2lang"]
    errors = []
    for speaker_id in speaker_ids:
        utterance_ids = data_dir.spk2utt[speaker_id]
        for variety in varieties:
            roles = [utt2role[key] for key in utterance_ids if utt2lang[key] == variety]
            if len(set(roles)) < 2:
                message = (
                    f"{quote_text(speaker_id)} has {len(roles)} {quote_text(variety)} utterances;"
                    " it needs one to test on, and 2 s or more of others to enroll on"
                )
                errors.append(data_dir.create_error("utt2lang", utterance_ids[0], message))
    raise_combined_errors(errors)


def create_folds(data_dir: DataDir, fold_count: int) -> dict[str, Fold]:
    """Return one fold if there are enough speakers, or else folds whose cohort is the next fold."""
    speaker_ids = list(data_dir.spk2utt)
    if len(speaker_ids) >= MIN_SPEAKERS_FOR_FIXED_COHORT:
        cohort_speakers = speaker_ids[2::3]
        return {"fold1": Fold(sorted(set(speaker_ids) - set(cohort_speakers)), cohort_speakers)}
    if len(speaker_ids) < 2 * fold_count:
        message = f"{fold_count} folds need {2 * fold_count} speakers, got {len(speaker_ids)}"
        raise InputError(message, data_dir.path)
    groups = [speaker_ids[index::fold_count] for index in range(fold_count)]
    return {
        f"fold{index + 1}": Fold(group, cohort_speakers=groups[(index + 1) % fold_count])
        for index, group in enumerate(groups)
    }
