"""The speaker store: concurrency, crashes, checksums, erasure, and changes of scorer."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from helpers import run_shell

from svkit import StoreError, Verifier
from svkit.data.audio_input import create_utterance, read_waveform
from svkit.systems.scorer import EmbeddingScorer
from svkit.systems.serialization import load_model, save_model


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, autocommit=True)) as connection:
        return connection.execute(statement).fetchall()


def test_concurrent_enrollments_are_all_kept(system_directory, voices_directory):
    script = """
    for n in $(seq 12); do
      svkit enroll system "speaker$((n % 9))" "$VOICES/s$((10 + n / 9))/0.wav" &
    done
    wait
    """
    run_shell(script, ".", VOICES=voices_directory)
    speakers = Verifier(system_directory).speakers()
    assert len(speakers) == 9
    assert sum(speaker.recordings for speaker in speakers) == 12


def test_writer_killed_inside_a_transaction_changes_nothing(system_directory, voices_directory):
    verifier, recording = Verifier(system_directory), voices_directory / "s08/0.wav"
    verifier.enroll("ann", recording)
    expected_score = verifier.verify("ann", recording).score
    store_size = (system_directory / "speakers.db").stat().st_size
    # The voiceprint exceeds SQLite's page cache, so it reaches the file before the kill.
    script = """
import os, pathlib, signal, numpy
from svkit.systems.serialization import load_model
from svkit.systems.speaker_store import open_store
extractor_id = load_model(pathlib.Path("system")).extractor_id
with open_store(pathlib.Path("system/speakers.db"), extractor_id, write=True) as store:
    store.put_speaker(store.get_speaker("ann")._replace(voiceprint=numpy.ones(2_000_000)))
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert (system_directory / "speakers.db").stat().st_size > store_size
    assert verifier.verify("ann", recording).score == expected_score


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE voiceprints SET voiceprint = zeroblob(length(voiceprint))",
        "UPDATE voiceprints SET voiceprint = 'text'",
        "UPDATE voiceprints SET seconds = 'many'",
        "UPDATE recordings SET weight = weight + 1",
        "UPDATE metadata SET revision = 'new'",
        "DELETE FROM metadata",
        "DROP TABLE recordings",
    ],
)
def test_modified_store_is_reported_as_damaged(system_directory, voices_directory, statement):
    verifier = Verifier(system_directory)
    verifier.enroll("ann", voices_directory / "s08/0.wav")
    execute_sql(system_directory / "speakers.db", statement)
    with pytest.raises(StoreError, match="damaged"):
        verifier.enroll("ann", voices_directory / "s08/1.wav")


def test_removal_overwrites_the_voiceprint_and_embeddings(
    system_directory, voices_directory, monkeypatch
):
    connect = sqlite3.connect

    def connect_without_secure_delete(*arguments, **options):
        """Some builds of SQLite enable secure_delete by default, which would hide a regression."""
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = OFF")
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_without_secure_delete)
    verifier, store_path = Verifier(system_directory), system_directory / "speakers.db"
    verifier.enroll("bob", voices_directory / "s09/0.wav")
    verifier.enroll("ann", voices_directory / "s08/0.wav")
    blobs = execute_sql(
        store_path,
        "SELECT voiceprint FROM voiceprints WHERE name = 'ann'"
        " UNION SELECT embedding FROM recordings WHERE speaker_name = 'ann'",
    )
    fragments = [blob[start : start + 16] for (blob,) in blobs for start in (32, len(blob) - 64)]
    assert sum(fragment in store_path.read_bytes() for fragment in fragments) >= 3
    verifier.remove("ann")
    assert not any(fragment in store_path.read_bytes() for fragment in fragments)


def test_scorer_can_change_without_new_enrollments(system_directory, voices_directory):
    paths = [voices_directory / f"s08/{index}.wav" for index in range(3)]
    Verifier(system_directory).enroll("ann", *paths[:2])
    model = load_model(system_directory)
    cosine_system = replace(model.system, scorers=(EmbeddingScorer(),) * len(model.system.scorers))
    save_model(replace(model.replace_scorer(cosine_system), calibration=None), system_directory)

    utterances = [
        create_utterance(read_waveform(path, None).samples, model.input_spec, "") for path in paths
    ]
    (vectors,), weights = model.system.extractor.extract_embeddings(utterances)
    mean = weights[:2] @ vectors[:2]
    expected_score = mean @ vectors[2] / np.linalg.norm(mean)
    score = Verifier(system_directory).verify("ann", paths[2]).score
    assert score == pytest.approx(expected_score, abs=1e-5)
