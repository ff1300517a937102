"""Kaldi's model files: DiagGMM, Plda, and single vectors and matrices, in binary or text form."""

import io
import re
from pathlib import Path

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError, quote_text
from svkit.io.ark import read_next_array
from svkit.models.gmm import Gmm
from svkit.models.plda import Plda

_MAX_FILE_BYTES = 1 << 28
_BINARY_MARKER = b"\0B"
_TOKEN = re.compile(rb"\s*(</?\w+>)\s?")
_ADVICE_BY_UNSUPPORTED_TOKEN = {
    "<FullGMM>": "this is a full-covariance GMM; convert it with fgmm-global-to-gmm",
    "<IvectorExtractor>": "i-vector extractors cannot be imported; use Kaldi's i-vectors instead",
}


class _ObjectReader:
    """Reads the tokens and arrays of one file in order."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES)
        self._path = path
        self._is_binary = content.startswith(_BINARY_MARKER)
        self._content = content.removeprefix(_BINARY_MARKER).removeprefix(b"\xef\xbb\xbf")

    def read_token(self) -> str:
        match = _TOKEN.match(self._content)
        if not match:
            raise InputError("this is not a complete Kaldi model: expected a <token>", self._path)
        self._content = self._content[match.end() :]
        return match[1].decode()

    def expect_token(self, expected_token: str) -> None:
        if (token := self.read_token()) != expected_token:
            raise InputError(f"expected {expected_token}, found {quote_text(token)}", self._path)

    def read_array(self, axis_count: int) -> Array:
        """Read a vector (1 axis) or a matrix (2 axes) as float64."""
        # Within a binary object, an array lacks the marker that it has in an archive.
        content = _BINARY_MARKER + self._content if self._is_binary else self._content.lstrip()
        file = io.BytesIO(content)
        try:
            array = np.asarray(read_next_array(file, len(content)), np.float64)
        except InputError as error:
            raise InputError(error.message, self._path) from None
        self._content = content[file.tell() if self._is_binary else content.index(b"]") + 1 :]
        if array.ndim != axis_count:
            expected = "a vector" if axis_count == 1 else "a matrix"
            raise InputError(f"expected {expected}, found the shape {array.shape}", self._path)
        if not np.isfinite(array).all():
            raise InputError("this file contains NaN or infinity", self._path)
        return array


def read_kaldi_model(path: Path) -> Gmm | Plda:
    """Read a file such as final.dubm or plda."""
    reader = _ObjectReader(path)
    token = reader.read_token()
    if token == "<DiagGMM>":
        return _read_gmm(reader, path)
    if token == "<Plda>":
        return _read_plda(reader, path)
    message = f"expected a <DiagGMM> or a <Plda>, found {quote_text(token)}"
    raise InputError(_ADVICE_BY_UNSUPPORTED_TOKEN.get(token, message), path)


def read_kaldi_vector(path: Path) -> Array:
    """Read a file such as mean.vec."""
    return _ObjectReader(path).read_array(1)


def read_kaldi_matrix(path: Path) -> Array:
    """Read a file such as transform.mat."""
    return _ObjectReader(path).read_array(2)


def format_kaldi_gmm(gmm: Gmm) -> str:
    """Return a DiagGMM in text form. Kaldi computes the omitted <GCONSTS> when it reads one."""
    return (
        f"<DiagGMM>\n<WEIGHTS> {format_kaldi_array(gmm.weights)}"
        f"<MEANS_INVVARS> {format_kaldi_array(gmm.means / gmm.variances)}"
        f"<INV_VARS> {format_kaldi_array(1 / gmm.variances)}</DiagGMM>\n"
    )


def format_kaldi_plda(plda: Plda) -> str:
    """Return a Plda in text form. Kaldi requires `plda.rotation` to be square."""
    arrays = "".join(map(format_kaldi_array, (plda.mean, plda.rotation.T, plda.psi)))
    return f"<Plda> {arrays}</Plda>\n"


def format_kaldi_array(array: Array) -> str:
    """Return a vector or a matrix in text form, at full precision."""
    rows = (" ".join(map(repr, row)) for row in np.atleast_2d(array).tolist())
    separator = " " if array.ndim == 1 else "\n"
    return f"[{separator}{separator.join(rows)} ]\n"


def _read_gmm(reader: _ObjectReader, path: Path) -> Gmm:
    token = reader.read_token()
    if token == "<GCONSTS>":
        reader.read_array(1)
        token = reader.read_token()
    if token != "<WEIGHTS>":
        raise InputError(f"expected <WEIGHTS>, found {quote_text(token)}", path)
    weights = reader.read_array(1)
    reader.expect_token("<MEANS_INVVARS>")
    scaled_means = reader.read_array(2)
    reader.expect_token("<INV_VARS>")
    precisions = reader.read_array(2)
    reader.expect_token("</DiagGMM>")
    if scaled_means.shape != precisions.shape or len(weights) != len(precisions):
        raise InputError("the sizes of this GMM's weights, means and variances differ", path)
    if weights.min() <= 0 or precisions.min() <= 0:
        raise InputError("this GMM has a weight or a variance that is not positive", path)
    return Gmm(weights, scaled_means / precisions, 1 / precisions)


def _read_plda(reader: _ObjectReader, path: Path) -> Plda:
    mean, transform, psi = reader.read_array(1), reader.read_array(2), reader.read_array(1)
    reader.expect_token("</Plda>")
    if transform.shape != (len(psi), len(mean)):
        raise InputError("the sizes of this PLDA's mean, transform and psi differ", path)
    if psi.min() < 0:
        raise InputError("this PLDA has a negative between-speaker variance", path)
    return Plda(mean, transform.T.copy(), psi)
