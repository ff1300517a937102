"""Checking that the tables of a data directory agree with each other."""

from collections.abc import Collection, Iterator

from svkit.data.data_dir import (
    EMBEDDING_TABLES,
    FEATURE_TABLES,
    SKIPPED_TABLE,
    DataDir,
    get_key_kind,
)
from svkit.errors import InputError, format_id_list, quote_text
from svkit.io.tables import have_same_ids, invert_groups, join_groups

# The tables that svkit interprets. It copies the others without checking them.
CORE_TABLES = {
    "segments",
    "spk2gender",
    "spk2utt",
    "utt2dur",
    "utt2lang",
    "utt2spk",
    "utt2uniq",
    "wav.scp",
    SKIPPED_TABLE,
    *FEATURE_TABLES,
    *EMBEDDING_TABLES,
}
# An utterance needs an entry in each of these: those of fix_data_dir.sh, and the embeddings.
_REQUIRED_TABLES = (
    "segments",  # First, because an utterance's entry in wav.scp depends on its segment.
    "wav.scp",
    "feats.scp",
    "text",
    "utt2lang",
    "utt2dur",
    "utt2num_frames",
    "spk2gender",
    "cmvn.scp",
    *EMBEDDING_TABLES,
)


def find_inconsistencies(data_dir: DataDir) -> list[InputError]:
    """Return an error for each way in which the tables contradict each other."""
    return [
        *_check_utterance_ids(data_dir),
        *_check_segment_recordings(data_dir),
        *_check_spk2gender(data_dir),
        *_check_spk2utt(data_dir),
    ]


def find_incomplete_utterances(data_dir: DataDir) -> dict[str, str]:
    """Return a message for each utterance of utt2spk that is missing from a required table."""
    messages: dict[str, str] = {}
    for table_name in _REQUIRED_TABLES:
        if table_name not in data_dir.tables:
            continue
        table = data_dir.tables[table_name]
        key_kind = get_key_kind(table_name)
        if data_dir.is_keyed_by_utterance(table_name) and have_same_ids(table, data_dir.utt2spk):
            continue
        for utterance_id, speaker_id in data_dir.utt2spk.items():
            if utterance_id in messages:
                continue
            if key_kind == "speaker":
                key = speaker_id
            elif key_kind == "recording":
                key = data_dir.get_recording_id(utterance_id)
            else:
                key = utterance_id
            if key not in table:
                messages[utterance_id] = f"{quote_text(key)} is not in {table_name}"
    return messages


def _check_utterance_ids(data_dir: DataDir) -> Iterator[InputError]:
    """Compare the keys of each table that is keyed by utterance with those of utt2spk."""
    utt2spk = data_dir.utt2spk
    skipped = data_dir.tables.get(SKIPPED_TABLE, {})
    for table_name, table in data_dir.tables.items():
        if table_name not in CORE_TABLES or table_name == SKIPPED_TABLE:
            continue
        if data_dir.is_keyed_by_utterance(table_name) and not have_same_ids(table, utt2spk):
            yield from _check_keys_exist(data_dir, table_name, "utt2spk", utt2spk)
            yield from _check_keys_exist(
                data_dir, "utt2spk", table_name, table.keys() | skipped.keys()
            )


def _check_keys_exist(
    data_dir: DataDir, table_name: str, other_table_name: str, other_keys: Collection[str]
) -> Iterator[InputError]:
    table = data_dir.tables[table_name]
    missing_keys = [key for key in table if key not in other_keys]
    if missing_keys:
        advice = "Add them there, or drop them with fix_data_dir.py."
        if other_table_name == "vad.scp":
            advice = "Add them there, or recompute it with compute_vad_decision.py."
        message = (
            f"{len(missing_keys)} of its {len(table)} ids are not in"
            f" {data_dir.path / other_table_name}: {format_id_list(missing_keys)}\n  {advice}"
        )
        yield data_dir.create_error(table_name, missing_keys[0], message)


def _check_segment_recordings(data_dir: DataDir) -> Iterator[InputError]:
    if "segments" not in data_dir.tables or "wav.scp" not in data_dir.tables:
        return
    utterance_ids = [
        utterance_id
        for utterance_id in data_dir.tables["segments"]
        if data_dir.get_recording_id(utterance_id) not in data_dir.tables["wav.scp"]
    ]
    if utterance_ids:
        recording_ids = dict.fromkeys(map(data_dir.get_recording_id, utterance_ids))
        message = (
            f"{len(utterance_ids)} segments name recordings that wav.scp lacks:"
            f" {format_id_list(recording_ids)}"
        )
        yield data_dir.create_error("segments", utterance_ids[0], message)


def _check_spk2gender(data_dir: DataDir) -> Iterator[InputError]:
    if "spk2gender" not in data_dir.tables:
        return
    missing_ids = [
        speaker_id
        for speaker_id in dict.fromkeys(data_dir.utt2spk.values())
        if speaker_id not in data_dir.tables["spk2gender"]
    ]
    if missing_ids:
        message = f"{len(missing_ids)} speakers of utt2spk are missing"
        yield InputError(f"{message}: {format_id_list(missing_ids)}", data_dir.path / "spk2gender")


def _check_spk2utt(data_dir: DataDir) -> Iterator[InputError]:
    stored_spk2utt = data_dir.tables.get("spk2utt")
    if stored_spk2utt is None or stored_spk2utt == join_groups(data_dir.spk2utt):
        return
    implied_utt2spk = invert_groups(stored_spk2utt, data_dir.path / "spk2utt")
    differing_entries = implied_utt2spk.items() ^ data_dir.utt2spk.items()
    mismatched_ids = sorted({utterance_id for utterance_id, _ in differing_entries})
    if mismatched_ids:
        first_id = mismatched_ids[0]
        speaker_id = implied_utt2spk.get(first_id) or data_dir.utt2spk[first_id]
        message = (
            f"disagrees with utt2spk on {len(mismatched_ids)} utterances:"
            f" {format_id_list(mismatched_ids)}\n"
            "  Delete spk2utt, which is optional, or run fix_data_dir.py."
        )
        yield data_dir.create_error("spk2utt", speaker_id, message)
