"""Deciding a trial list with the verifier's rule, for reports."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.data.id_resolution import ResolvedTrials
from svkit.io.trials import Trials, write_trials
from svkit.models.decision_rule import ClaimEvidence, select_references
from svkit.systems.base import TrialIndices
from svkit.systems.speaker_store import open_store
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.decisions import compute_deviations, compute_self_scores
from svkit.workflows.enrollment import EncodedRecording


@dataclass(frozen=True)
class TrialDecider:
    """The enrolled models as references, in order of name.

    The models of the test's own speaker are never references, since an impostor is not enrolled.
    Nor are the claimed speaker's other models.

    Attributes:
        deviations: Each model's condition deviation.
        seconds: Each model's amount of enrollment speech.
        model_speakers: Each model's speaker.
        speaker_by_test: The speaker of each test id.
    """

    deviations: Array
    seconds: Array
    model_speakers: Array
    speaker_by_test: Mapping[str, str]

    def decide_trials(
        self,
        model: TrainedModel,
        speaker_models: Array,
        tests: Sequence[EncodedRecording],
        trials: TrialIndices,
        scores: Array,
    ) -> Array:
        """Return whether each trial is accepted, given its score."""
        rule = model.create_decision_rule()
        is_accepted = np.zeros(len(scores), bool)
        rows = np.flatnonzero(scores > rule.trained_threshold)  # No threshold is lower.
        if not len(rows):
            return is_accepted
        claims = list(zip(trials.model_indices[rows], trials.test_indices[rows]))
        references = [self._select_references(claimed, tests[test]) for claimed, test in claims]
        representations = [test.representation for test in tests]
        reference_scores = _score_references(
            model, speaker_models, representations, references, trials.test_indices[rows]
        )
        self_scores = compute_self_scores(model, representations)
        test_deviations = compute_deviations(model, [test.condition for test in tests])
        for position, (claimed, test) in enumerate(claims):
            evidence = ClaimEvidence(
                reference_scores=reference_scores[position],
                reference_deviations=self.deviations[references[position]],
                claimed_deviation=self.deviations[claimed],
                test_deviation=test_deviations[test],
                enrollment_seconds=self.seconds[claimed],
                self_score=self_scores[test],
            )
            row = rows[position]
            is_accepted[row] = rule.compute_threshold(evidence).accepts_score(scores[row])
        return is_accepted

    def _select_references(self, claimed_index: int, test: EncodedRecording) -> Array:
        is_excluded = self.model_speakers == self.model_speakers[claimed_index]
        is_excluded |= self.model_speakers == self.speaker_by_test[test.utterance_id]
        return select_references(
            self.deviations, claimed_index, np.flatnonzero(is_excluded).tolist()
        )


def create_trial_decider(
    model: TrainedModel, store_path: Path, resolved: ResolvedTrials, utt2spk: Mapping[str, str]
) -> TrialDecider:
    """Read the store. A model's speaker is that of a target trial's test, or else its name."""
    with open_store(store_path, model.extractor_id) as store:
        names, seconds, conditions = zip(
            *((s.name, s.seconds, s.condition) for s in store.iter_speakers())
        )
    speaker_by_model = {name: name for name in names}
    speaker_by_test = {test_id: utt2spk[test_id] for test_id in resolved.test_ids}
    trials = resolved.trials
    if trials.targets is not None:
        pairs = zip(trials.models.codes[trials.targets], trials.tests.codes[trials.targets])
        for model_code, test_code in pairs:
            model_id, test_id = resolved.model_ids[model_code], resolved.test_ids[test_code]
            if utt2spk[test_id] == test_id:  # This utt2spk does not know the speakers.
                speaker_by_test[test_id] = model_id
            else:
                speaker_by_model[model_id] = utt2spk[test_id]
    return TrialDecider(
        compute_deviations(model, conditions),
        np.array(seconds),
        np.array([speaker_by_model[name] for name in names]),
        speaker_by_test,
    )


def write_decisions(scores_path: Path, trials: Trials, is_accepted: Array) -> None:
    """Write a trial list beside the scores, whose labels are the decisions."""
    path = scores_path.with_name(f"{scores_path.name}.decisions")
    write_trials(path, dataclasses.replace(trials, targets=is_accepted))


def _score_references(
    model: TrainedModel,
    speaker_models: Array,
    tests: Sequence[object],
    references: Sequence[Array],
    test_indices: Array,
) -> list[Array]:
    """Return the scores of each claim's references on its test, scoring each pair once."""
    counts = [len(indices) for indices in references]
    pair_keys = np.concatenate(references) * len(tests) + np.repeat(test_indices, counts)
    unique_keys, positions = np.unique(pair_keys, return_inverse=True)
    scores = np.empty(0)
    if len(unique_keys):
        pairs = TrialIndices(*np.divmod(unique_keys, len(tests)))
        scores = model.score_trials(speaker_models, tests, pairs)
    return np.split(scores[positions], np.cumsum(counts)[:-1])
