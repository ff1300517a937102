"""The speed of `neural` beside sherpa-onnx, on the same ONNX file and one core."""

import statistics
from pathlib import Path

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
    measure_fastest_run,
    measure_script,
    pin_to_one_core,
    print_table,
)
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.arrays import create_rng, shuffle_items
from svkit.cli import run
from svkit.cli.options import ExtractorOption
from svkit.config import DEFAULT_EXTRACTOR
from svkit.io.model_hub import fetch_model_file
from svkit.io.tables import read_table
from svkit.io.text import write_lines

_PEER_SETUP = """
import sys, sherpa_onnx, soundfile
config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=sys.argv[1], num_threads=1)
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
def embed(path, start=0.0, end=-1.0):
    with soundfile.SoundFile(path) as file:
        file.seek(round(start * file.samplerate))
        count = round((end - start) * file.samplerate) if end > 0 else -1
        stream = extractor.create_stream()
        stream.accept_waveform(file.samplerate, file.read(count, dtype="float32"))
    stream.input_finished()
    return extractor.compute(stream)
"""
_PEER_SCRIPTS = {
    "embed_file.py": f"{_PEER_SETUP}embed(sys.argv[2])",
    "embed_directory.py": f"""{_PEER_SETUP}
import os, numpy
paths = dict(line.split() for line in open(sys.argv[2] + "/wav.scp"))
rows = [(key, key) for key in paths]
if os.path.exists(sys.argv[2] + "/segments"):
    rows = [line.split() for line in open(sys.argv[2] + "/segments")]
numpy.save("peer", [embed(paths[row[1]], *map(float, row[2:])) for row in rows])""",
}
_EXTRACTION_SCRIPT = "rm -rf out; extract_embeddings.py --extractor $network --nj $jobs $data out"
_HOUR_SECONDS = 3600
_COLD_RUN_COUNT = 10


def compare_speed_with_peer(
    audio_root: AudioRootArgument,
    /,
    *,
    extractor_name: ExtractorOption = None,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Time a cold decision and an hour of each protocol. It needs `pip install sherpa-onnx`."""
    network_path = fetch_model_file(extractor_name or DEFAULT_EXTRACTOR)
    directory = create_empty_directory(work_directory / "neural_speed")
    for file_name, script in _PEER_SCRIPTS.items():
        (directory / file_name).write_text(script)
    minutes_by_protocol = {
        name: _select_hour(build_protocol(name, audio_root, work_directory), directory)
        for name in DEVELOPMENT_PROTOCOLS
    }
    with pin_to_one_core():
        _print_cold_start(network_path, directory)
        _print_extraction(network_path, directory, minutes_by_protocol)
    _print_scaling(network_path, directory)


def _select_hour(protocol_directory: Path, directory: Path) -> float:
    """Write a data directory of up to an hour of random utterances, and return its minutes."""
    variables = {"protocol": protocol_directory, "name": protocol_directory.name}
    script = """combine_data.py $name.all $protocol/{background,enroll,test}
    get_utt2dur.py $name.all"""
    measure_script(script, directory, **variables)
    durations = read_table(directory / f"{protocol_directory.name}.all/utt2dur")
    utterance_ids, seconds = [], 0.0
    for utterance_id in shuffle_items(list(durations), create_rng("hour")):
        if seconds < _HOUR_SECONDS:
            utterance_ids.append(utterance_id)
            seconds += float(durations[utterance_id])
    write_lines(directory / "selected", sorted(utterance_ids))
    measure_script("subset_data_dir.py --utt-list selected $name.all $name", directory, **variables)
    return seconds / 60


def _print_cold_start(network_path: Path, directory: Path) -> None:
    audio_path = next(iter(read_table(directory / "speechocean762/wav.scp").values()))
    variables = {"network": network_path, "audio": audio_path}
    setup_script = "SVKIT_CACHE_DIR=cache svkit init system --extractor $network"
    setup_usage = measure_script(setup_script, directory, **variables)
    measure_script("svkit enroll system ann $audio", directory, **variables)
    scripts = {
        "sherpa-onnx, one file": "python embed_file.py $network $audio",
        "svkit verify": "svkit verify system ann $audio",
    }
    rows = [
        [title, measure_fastest_run(_COLD_RUN_COUNT, script, directory, **variables)]
        for title, script in scripts.items()
    ]
    print_table(["Command", "Time"], [*rows, ["svkit init, with compilation", setup_usage]])


def _print_extraction(
    network_path: Path, directory: Path, minutes_by_protocol: dict[str, float]
) -> None:
    """svkit runs before and after the peer, so that a drift in the machine's speed cancels."""
    rows, speedups = [], []
    for name, minutes in minutes_by_protocol.items():
        variables = {"network": network_path, "data": name, "jobs": 1, "SVKIT_CACHE_DIR": "cache"}
        before = measure_script(_EXTRACTION_SCRIPT, directory, **variables)
        peer = measure_script("python embed_directory.py $network $data", directory, **variables)
        after = measure_script(_EXTRACTION_SCRIPT, directory, **variables)
        usage = after._replace(seconds=(before.seconds + after.seconds) / 2)
        speedups.append(peer.seconds / usage.seconds)
        rows.append([name, f"{minutes:.0f}", peer, usage, f"{speedups[-1]:.2f}"])
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(speedups):.2f}"])
    columns = "Protocol", "Minutes", "sherpa-onnx", "extract_embeddings.py", "Times as fast"
    print_table(columns, rows)


def _print_scaling(network_path: Path, directory: Path) -> None:
    utterance_ids = list(read_table(directory / "speechocean762/utt2spk"))
    write_lines(directory / "selected", utterance_ids[::10])
    measure_script("subset_data_dir.py --utt-list selected speechocean762 tenth", directory)
    variables = {"network": network_path, "SVKIT_CACHE_DIR": "cache"}
    small, large, parallel = (
        measure_script(_EXTRACTION_SCRIPT, directory, data=data_name, jobs=job_count, **variables)
        for data_name, job_count in (("tenth", 1), ("speechocean762", 1), ("speechocean762", 2))
    )
    growth, speedup = large.seconds / small.seconds, large.seconds / parallel.seconds
    print_table(
        ["6 minutes", "60 minutes", "Times as long", "60 minutes, --nj 2", "Times as fast"],
        [[small, large, f"{growth:.1f}", parallel, f"{speedup:.2f}"]],
    )


if __name__ == "__main__":
    run(compare_speed_with_peer)
