"""feats.json: the settings with which make_mfcc.py computed a directory's features."""

import msgspec

from svkit.config import FeatureConfig, VadConfig
from svkit.data.data_dir import DataDir

_DEFAULT_FRAME_SHIFT_MILLISECONDS = 10


class FeatureMetadata(msgspec.Struct):
    """The settings of the archives whose file names contain `archive_tag`."""

    archive_tag: str = msgspec.field(name="mark")
    features: FeatureConfig
    vad: VadConfig


def parse_feature_metadata(data_dir: DataDir) -> FeatureMetadata | None:
    """Return the directory's metadata, or None if it is missing or describes other archives."""
    try:
        metadata = msgspec.json.decode(data_dir.feature_metadata_json or "", type=FeatureMetadata)
    except msgspec.DecodeError:
        return None
    if all(metadata.archive_tag in entry for entry in data_dir.tables["feats.scp"].values()):
        return metadata
    return None


def get_frame_shift_milliseconds(data_dir: DataDir) -> float:
    """Return the frame shift of feats.scp: from feats.json, or else frame_shift, or else 10 ms."""
    if metadata := parse_feature_metadata(data_dir):
        return metadata.features.frame_shift
    if data_dir.frame_shift:
        return 1000 * data_dir.frame_shift
    return _DEFAULT_FRAME_SHIFT_MILLISECONDS
