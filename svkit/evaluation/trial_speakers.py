"""The speakers of a trial list's ids, inferred from utt2spk and from the target trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from svkit.arrays import Array
from svkit.evaluation.bootstrap import MIN_BOOTSTRAP_SPEAKERS, SpeakerBootstrap
from svkit.evaluation.resampling import REPLICATE_COUNT, UNKNOWN_SPEAKER
from svkit.io.trials import Trials


@dataclass(frozen=True)
class TrialSpeakers:
    """The speakers of a trial list.

    Args:
        bootstrap: The speaker indices of each trial, and their bootstrap draws.
        names: The name of each speaker index: its utt2spk speaker, or else one of its model ids.
        interval_description: How the confidence intervals are computed, for the report.
    """

    bootstrap: SpeakerBootstrap
    names: list[str]
    interval_description: str


def infer_trial_speakers(
    trials: Trials, utt2spk: Mapping[str, str], *, intervals: bool = True
) -> TrialSpeakers:
    """Assign ids to speakers: two ids share a speaker if utt2spk or a target trial links them.

    The speakers are the connected components of a graph whose nodes are the speakers in utt2spk,
    then the model ids, then the test ids.
    """
    is_target = trials.require_labels()
    model_ids, test_ids = trials.models.names, trials.tests.names
    known_speakers = trials.get_known_speakers(utt2spk)
    speaker_ids = list(dict.fromkeys(speaker for speaker in known_speakers if speaker))
    node_names = [*speaker_ids, *model_ids, *test_ids]
    model_offset = len(speaker_ids)
    test_offset = model_offset + len(model_ids)
    model_nodes = model_offset + trials.models.codes
    test_nodes = test_offset + trials.tests.codes

    target_edges = np.column_stack([model_nodes[is_target], test_nodes[is_target]])
    utt2spk_edges = _link_equal_names(speaker_ids, 0, known_speakers, model_offset)
    same_id_edges = _link_equal_names(model_ids, model_offset, test_ids, test_offset)

    # An id on both sides names one utterance, as in VoxCeleb's lists, unless that would give a
    # nontarget trial the same speaker on both sides.
    components = _find_components(len(node_names), [target_edges, utt2spk_edges, same_id_edges])
    if len(same_id_edges) > 0:
        is_same_speaker = components[model_nodes] == components[test_nodes]
        if is_same_speaker[~is_target].any():
            components = _find_components(len(node_names), [target_edges, utt2spk_edges])

    # A component that contains only test ids has an unknown speaker. The others are named after
    # their first node, and numbered in the order of those names.
    named_components, first_nodes = np.unique(components[:test_offset], return_index=True)
    names = [node_names[node] for node in first_nodes]
    name_order = sorted(range(len(names)), key=names.__getitem__)
    speaker_by_component = np.full(len(node_names), UNKNOWN_SPEAKER, np.int32)
    speaker_by_component[named_components[name_order]] = np.arange(len(names))
    speaker_by_node = speaker_by_component[components]

    bootstrap = SpeakerBootstrap.from_indices(
        speaker_by_node[model_nodes], speaker_by_node[test_nodes], intervals=intervals
    )
    description = "Confidence intervals are disabled."
    if intervals:
        description = _describe_intervals(bootstrap, len(names))
    return TrialSpeakers(bootstrap, sorted(names), description)


def _link_equal_names(
    first_names: Sequence[str],
    first_offset: int,
    second_names: Sequence[str | None],
    second_offset: int,
) -> Array:
    """Return the (E, 2) edges between equally named nodes of two consecutively numbered ranges."""
    node_by_name = {name: node for node, name in enumerate(first_names, first_offset)}
    edges = [
        (node_by_name[name], node)
        for node, name in enumerate(second_names, second_offset)
        if name in node_by_name
    ]
    return np.array(edges, int).reshape(-1, 2)


def _find_components(node_count: int, edge_arrays: Sequence[Array]) -> Array:
    """Return the index of each node's connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.concatenate(edge_arrays)
    graph = coo_array((np.ones(len(edges), bool), edges.T), shape=(node_count, node_count))
    _, components = connected_components(graph, directed=False)
    return np.asarray(components)


def _describe_intervals(bootstrap: SpeakerBootstrap, speaker_count: int) -> str:
    if bootstrap.resampler is None:
        return f"No intervals: resampling needs {MIN_BOOTSTRAP_SPEAKERS} or more claimed speakers."
    method = f"Brackets are 95 % confidence intervals from {REPLICATE_COUNT} bootstrap resamplings"
    unknown_count = int((bootstrap.test_speakers == UNKNOWN_SPEAKER).sum())
    if unknown_count == 0:
        return f"{method} of the {speaker_count} speakers, on both sides of the trials."
    description = (
        f"{method} of the {speaker_count} models or speakers. The test speaker of"
        f" {unknown_count:,} trials is unknown, so only their models are resampled and the"
        " intervals may be too narrow; pass --utt2spk."
    )
    if speaker_count >= len(bootstrap.model_speakers):
        description += " Each model has one trial, so trials are treated as independent."
    return description
