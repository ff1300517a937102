"""The paper's speaker sets and trials."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from corpora import SourceCorpus

from svkit.recipe import AudioOptions, InputError, Settings
from svkit.recipe.corpus import (
    DataDir,
    Task,
    UtteranceInfo,
    build_all_pairs,
    create_rng,
    cut_test_chunks,
    filter_valid_utterances,
    select_by_duration,
    write_lines,
    write_scanned_data_dir,
    write_table,
    write_trials,
)

# Each experiment's number of reference speakers by sex. It has as many outsiders.
PAPER_SPEAKER_COUNTS = {"I": {"f": 15, "m": 15}, "II": {"f": 20}}
SEX_NAMES = {"f": "women", "m": "men"}
FIGURE_1_SPEAKER_COUNT = 100
MIN_SPARE_SPEAKERS = 5  # The minimum that svkit's best system trains on.
MIN_TEST_SECONDS = 4  # The speech that a reference speaker needs in addition to the enrollment.


class SpeakerSet(NamedTuple):
    """The reference speakers, who are enrolled, and the outsiders, who are only tested."""

    references: list[str]
    outsiders: list[str]

    @property
    def all_speakers(self) -> list[str]:
        return self.references + self.outsiders


class Partition(NamedTuple):
    """A corpus's enrollment and test speech, and the order in which speakers fill the sets."""

    enrollment: DataDir
    test: DataDir
    test_infos: Mapping[str, UtteranceInfo]
    speaker_order: list[str]


def write_experiments(
    source: SourceCorpus,
    output_directory: Path,
    settings: Settings,
    audio_options: AudioOptions,
    job_count: int | None,
    config_paths: Sequence[Path],
) -> None:
    """Write enroll/, test/, spare/, each experiment's lists, and the files about and state."""
    corpus, protocol = source.corpus, settings.protocol
    task_settings = [
        corpus.label,
        source.sex_by_speaker,
        sorted(source.training_ids or ()),
        [settings.seed, protocol.enroll_seconds, protocol.test_seconds, protocol.compare_with],
    ]
    task = corpus.create_task(
        __file__, output_directory, task_settings, audio_options, job_count, config_paths
    )

    def write_outputs() -> None:
        directory = task.staged_output
        infos = corpus.remove_invalid_utterances(audio_options, task.workers)
        data_dir = corpus.data_dir
        if source.training_ids is None:
            partition = partition_by_duration(data_dir, infos, settings, audio_options, task)
        else:
            test = data_dir.exclude_utterances(source.training_ids)
            enrollment = data_dir.exclude_utterances(test.utt2spk)
            partition = Partition(enrollment, test, infos, speaker_order=list(test.spk2utt))

        speaker_sets = {}
        for experiment in PAPER_SPEAKER_COUNTS:
            speaker_set = select_speaker_set(experiment, partition, source.sex_by_speaker)
            speaker_sets[experiment] = speaker_set
            corpus.notes.append(describe_experiment(experiment, speaker_set, source.sex_by_speaker))
        enrollable = [s for s in partition.speaker_order if s in partition.enrollment.spk2utt]
        speaker_sets["all"] = SpeakerSet(enrollable[:FIGURE_1_SPEAKER_COUNT], outsiders=[])
        write_speaker_sets(directory, speaker_sets, partition, infos)

        state = {"experiments": " ".join(PAPER_SPEAKER_COUNTS)}
        spare_speakers = data_dir.spk2utt.keys() - speaker_sets["I"].all_speakers
        if protocol.compare_with == "neural":  # It is pretrained, and needs no spare speakers.
            state["best_system"] = protocol.compare_with
        elif len(spare_speakers) >= MIN_SPARE_SPEAKERS:
            spare_data = data_dir.select_speakers(spare_speakers)
            write_scanned_data_dir(spare_data, infos, directory / "spare")
            state["best_system"] = protocol.compare_with
        write_table(directory / "state", state)
        corpus.write_description(directory / "about")

    task.run(write_outputs)


def partition_by_duration(
    data_dir: DataDir,
    infos: Mapping[str, UtteranceInfo],
    settings: Settings,
    audio_options: AudioOptions,
    task: Task,
) -> Partition:
    """Enroll on whole recordings where enough speech remains, and cut the others into tests."""
    enrollment_seconds = settings.protocol.enroll_seconds
    enrollment_ids = []
    for utterance_ids in data_dir.spk2utt.values():
        total_seconds = sum(infos[utterance_id].seconds for utterance_id in utterance_ids)
        if total_seconds > enrollment_seconds + MIN_TEST_SECONDS:
            sessions = [[utterance_id] for utterance_id in utterance_ids]
            enrollment_ids += select_by_duration(sessions, infos, enrollment_seconds)
    enrollment = data_dir.select_utterances(enrollment_ids)

    remainder = data_dir.exclude_utterances(enrollment.utt2spk)
    chunks = cut_test_chunks(remainder, settings.protocol.test_seconds, audio_options, task.workers)
    test, scan = filter_valid_utterances(chunks, audio_options, task.workers)

    # Speaker ids may correlate with age or recording date, so the sets are drawn at random.
    speaker_ids = list(test.spk2utt)
    permutation = create_rng("sets", settings.seed).permutation(len(speaker_ids))
    return Partition(enrollment, test, scan.usable, [speaker_ids[index] for index in permutation])


def select_speaker_set(
    experiment: str, partition: Partition, sex_by_speaker: Mapping[str, str]
) -> SpeakerSet:
    """Select the paper's number of speakers of each sex, or half of them if there are too few."""
    references, outsiders = [], []
    for sex, paper_count in PAPER_SPEAKER_COUNTS[experiment].items():
        candidates = [s for s in partition.speaker_order if sex_by_speaker.get(s) == sex]
        count = min(paper_count, len(candidates) // 2)
        selected = [s for s in candidates if s in partition.enrollment.spk2utt][:count]
        references += selected
        outsiders += [s for s in candidates if s not in selected][:count]
    if len(references) < 2:
        sexes = " or ".join(SEX_NAMES[sex] for sex in PAPER_SPEAKER_COUNTS[experiment])
        raise InputError(
            f"Experiment {experiment} needs 4 {sexes}, 2 of them with enough speech to enroll"
            " and to test",
            partition.enrollment.path,
        )
    return SpeakerSet(references, outsiders)


def write_speaker_sets(
    directory: Path,
    speaker_sets: Mapping[str, SpeakerSet],
    partition: Partition,
    enrollment_infos: Mapping[str, UtteranceInfo],
) -> None:
    """Write each set's models and trials, and the enrollment and test data that they use."""
    enrolled_speakers: set[str] = set()
    tested_speakers: set[str] = set()
    for name, speaker_set in speaker_sets.items():
        model_speakers = {speaker_id: speaker_id for speaker_id in sorted(speaker_set.references)}
        utt2spk = partition.test.select_speakers(speaker_set.all_speakers).utt2spk
        trials_path = directory / name / "trials"
        trials = build_all_pairs(trials_path, model_speakers, dict(sorted(utt2spk.items())))
        write_lines(directory / name / "models", model_speakers)
        write_trials(trials_path, trials)
        enrolled_speakers.update(speaker_set.references)
        tested_speakers.update(speaker_set.all_speakers)

    enrollment = partition.enrollment.select_speakers(enrolled_speakers)
    test = partition.test.select_speakers(tested_speakers)
    write_scanned_data_dir(enrollment, enrollment_infos, directory / "enroll")
    write_scanned_data_dir(test, partition.test_infos, directory / "test")
    write_lines(directory / "tests", sorted(test.utt2spk))


def describe_experiment(
    experiment: str, speaker_set: SpeakerSet, sex_by_speaker: Mapping[str, str]
) -> str:
    """Return the report's note that compares the experiment's speaker counts with the paper's."""
    paper_counts = PAPER_SPEAKER_COUNTS[experiment]

    def count_by_sex(speaker_ids: list[str]) -> dict[str, int]:
        sexes = [sex_by_speaker[speaker_id] for speaker_id in speaker_ids]
        return {sex: sexes.count(sex) for sex in paper_counts}

    def format_counts(counts: Mapping[str, int]) -> str:
        return " and ".join(f"{count} {SEX_NAMES[sex]}" for sex, count in counts.items())

    return (
        f"Experiment {experiment}:"
        f" {format_counts(count_by_sex(speaker_set.references))} as references,"
        f" {format_counts(count_by_sex(speaker_set.outsiders))} as outsiders"
        f" (the paper: {format_counts(paper_counts)} in each set)."
    )
