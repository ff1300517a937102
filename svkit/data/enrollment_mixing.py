"""Drawing a speaker's enrollment from two language varieties at a ratio of voiced frames."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.arrays import shuffle_items
from svkit.data.data_dir import DataDir
from svkit.errors import InputError, format_id_list, quote_text

type FrameCounts = dict[str, int]  # Voiced frames by utterance id.
type WordFrameCounts = Mapping[str, FrameCounts]  # The utterances of each word.

_MANDARIN_NAMES = ("mandarin", "cmn", "zh", "putonghua")
_RATIO_PATTERN = re.compile(r"(\d{1,6}(?:\.\d+)?)[/:](\d{1,6}(?:\.\d+)?)")


class VarietyPair[T](NamedTuple):
    """One value for each of the two varieties."""

    first: T
    second: T


@dataclass(frozen=True)
class MixingRatio:
    """α = second variety / first variety. The fields are in written order, as in 4/6."""

    second: float
    first: float

    @classmethod
    def parse(cls, text: str) -> MixingRatio:
        match = _RATIO_PATTERN.fullmatch(text.strip())
        if not match or float(match[1]) + float(match[2]) == 0:
            message = f"the ratio {quote_text(text)} is malformed; write second/first, as in 4/6"
            raise InputError(message)
        return cls(float(match[1]), float(match[2]))

    def __str__(self) -> str:
        return f"{self.second:g}/{self.first:g}"

    def split_count(self, total: int) -> VarietyPair[int]:
        """Divide `total` in this ratio; a variety with a nonzero share gets at least 1."""
        second_count = round(total * self.second / (self.first + self.second))
        if self.second > 0:
            second_count = max(second_count, 1)
        if self.first > 0:
            second_count = min(second_count, total - 1)
        return VarietyPair(total - second_count, second_count)


def select_varieties(data_dir: DataDir, requested_names: Sequence[str] = ()) -> VarietyPair[str]:
    """Return the two varieties in utt2lang: as requested, or Mandarin first, or sorted."""
    if "utt2lang" not in data_dir.tables:
        raise InputError("there is no utt2lang (lines: utterance variety)", data_dir.path)
    if len(requested_names) not in (0, 2) or len(set(requested_names)) != len(requested_names):
        raise InputError(
            "--varieties takes two different names, as in mandarin,sichuan;"
            f" got {format_id_list(requested_names)}"
        )
    utt2lang = data_dir.tables["utt2lang"]
    utterance_counts = Counter(utt2lang.values())
    most_common_names = [name for name, _ in utterance_counts.most_common(2)]
    names = requested_names or sorted(
        most_common_names, key=lambda name: (name.lower() not in _MANDARIN_NAMES, name)
    )
    for utterance_id, name in utt2lang.items():
        if name not in names:
            message = f"{quote_text(name)} is a third variety beside {format_id_list(names)}"
            raise data_dir.create_error("utt2lang", utterance_id, f"{message}; mixing takes two")
    if len(utterance_counts) < 2:
        raise InputError(
            f"every utterance is {quote_text(most_common_names[0])}; mixing takes two varieties",
            data_dir.path / "utt2lang",
        )
    return VarietyPair(*names)


def compute_max_total_frames(
    speech: VarietyPair[WordFrameCounts], ratio: MixingRatio, vocabulary_size: int | None
) -> int:
    """Return the largest total that every possible draw of this speaker's words can reach."""
    word_counts = _split_vocabulary(ratio, vocabulary_size)
    limits = []
    for words, word_count, share in zip(speech, word_counts, (ratio.first, ratio.second)):
        if share > 0:
            word_lengths = sorted(sum(frame_counts.values()) for frame_counts in words.values())
            available_frames = sum(word_lengths[:word_count])
            limits.append(available_frames * (ratio.first + ratio.second) / share)
    return math.floor(min(limits) + 1e-9)


def draw_enrollment(
    speech: VarietyPair[WordFrameCounts],
    ratio: MixingRatio,
    total_frames: int,
    vocabulary_size: int | None,
    rng: np.random.Generator,
) -> VarietyPair[FrameCounts]:
    """Return the number of voiced frames to take from each drawn utterance, for each variety.

    The order depends on `rng` alone, so one seed gives nested draws at different ratios. With a
    `vocabulary_size`, that many words are used in total.
    """
    word_counts = _split_vocabulary(ratio, vocabulary_size)
    frame_counts = ratio.split_count(total_frames)
    return VarietyPair(
        _draw_utterances(speech.first, word_counts.first, frame_counts.first, rng),
        _draw_utterances(speech.second, word_counts.second, frame_counts.second, rng),
    )


def _split_vocabulary(ratio: MixingRatio, vocabulary_size: int | None) -> VarietyPair[int | None]:
    if vocabulary_size is None:
        return VarietyPair(None, None)
    return VarietyPair(*ratio.split_count(vocabulary_size))


def _draw_utterances(
    words: WordFrameCounts, word_count: int | None, frame_count: int, rng: np.random.Generator
) -> FrameCounts:
    """Take utterances round-robin from `word_count` random words, up to `frame_count` frames."""
    utterances_by_word = [
        shuffle_items(list(words[word].items()), rng) for word in shuffle_items(list(words), rng)
    ]
    rounds = itertools.zip_longest(*utterances_by_word[:word_count])
    drawn_frames = {}
    remaining_frames = frame_count
    for utterance_id, available_frames in filter(None, itertools.chain.from_iterable(rounds)):
        if remaining_frames == 0:
            break
        drawn_frames[utterance_id] = min(available_frames, remaining_frames)
        remaining_frames -= drawn_frames[utterance_id]
    return drawn_frames
