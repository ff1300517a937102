"""The one vocabulary of column headings and trial labels."""

import re
from collections.abc import Sequence
from typing import Literal

type Role = Literal[
    "model", "test", "label", "score", "speaker", "utterance", "recording", "file", "path", "id",
    "start", "end", "channel", "gender", "language", "duration", "text", "index", "note",
]  # fmt: skip

IS_TARGET_BY_LABEL = {
    **dict.fromkeys(["target", "tgt", "true", "yes", "same", "genuine", "1", "1.0"], True),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "imp", "impostor"], False),
    **dict.fromkeys(["imposter", "false", "no", "different", "0", "0.0", "-1"], False),
}

_SPEAKER = "speaker|spkr?|spk|client"
_UTTERANCE = "utt|utterance|seg|segment"
_FILE = "file|wav|audio"
_ID = "(?:id|name)?s?"
_ANY_ITEM = f"(?:{_SPEAKER}|{_UTTERANCE}|{_FILE}|model|recording|path|id|name)*s?"
# Each pattern matches a whole heading, in lower case and without separators. The first match wins.
_PATTERN_BY_ROLE: dict[Role, str] = {
    "score": "[a-z]*score(?:s|raw|norm|normalized)?|llrs?|(?:cosine)?similarity|cosine",
    "label": "(?:true|trial)?(?:labels?|key)|(?:is)?(?:target|same|samespeaker)"
    "|(?:target|trial)type|(?:ground)?truth",
    "model": f"(?:model|enrol+(?:ment|ed)?|claim(?:ed)?|ref(?:erence)?|target){_ANY_ITEM}",
    "test": f"(?:test|probe|trial){_ANY_ITEM}",
    "speaker": f"(?:{_SPEAKER}){_ID}",
    "utterance": f"(?:{_UTTERANCE}){_ID}",
    "recording": f"(?:reco?|recording|wav(?=id)|audio(?=id)|file(?=id)){_ID}",
    "path": f"(?:{_FILE})*(?:path|location)|command",
    "file": f"(?:{_FILE})+(?:name)?",
    "id": "id|name",
    "start": "(?:start|begin)(?:time|s|sec|seconds)?",
    "end": "(?:end|stop)(?:time|s|sec|seconds)?",
    "channel": "channel|side",
    "gender": "gender|sex",
    "language": "lang|language",
    "duration": "(?:dur|duration)(?:s|sec|seconds)?|seconds",
    "text": "text|transcript(?:ion)?",
    "index": "index|unnamed0|row",
    "note": "notes?|comments?",
}
_SEPARATORS = re.compile(r"[\s_\-.:#()\[\]]+")
# Words that give a longer heading its role, if no heading matches in full.
_KEYWORDS_BY_ROLE: dict[Role, str] = {
    "model": "model|enrol|claim|reference",
    "test": "test|probe",
    "label": "label|same",
    "score": "score|llr",
}


def normalize_heading(heading: str) -> str:
    """Return a heading in lower case, without spaces and punctuation."""
    return _SEPARATORS.sub("", heading.lower())


def get_heading_role(heading: str) -> Role | None:
    """Return what a column with this heading holds, or None for a word that is not a heading."""
    if "." in heading.strip(".") and heading.rpartition(".")[2].lower() != "id":  # As test.wav.
        return None
    name = normalize_heading(heading)
    roles = (role for role, pattern in _PATTERN_BY_ROLE.items() if re.fullmatch(pattern, name))
    return next(roles, None)


def find_columns(header: Sequence[str], *roles: Role) -> list[int]:
    """Return the indices of the columns that have the first of `roles` that `header` names."""
    header_roles = list(map(get_heading_role, header))
    for role in roles:
        if role in header_roles:
            return [index for index, other_role in enumerate(header_roles) if other_role == role]
    keywords = _KEYWORDS_BY_ROLE.get(roles[0])
    return [
        index
        for index, heading in enumerate(header)
        if keywords and not header_roles[index] and re.search(keywords, heading.lower())
    ]
