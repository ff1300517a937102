"""The values of wav.scp: the audio that each refers to, and which commands may run."""

import io
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from svkit.errors import InputError, InvalidAudioError, quote_text

_SOX_FORMAT = (
    r"(?: -t (?:wav|wavpcm|flac|sph|mp3|ogg|raw|ul|al)| -[rcb] \d+k?"
    r"| -e (?:signed|unsigned)(?:-integer)?| -e (?:mu|u|a)-law| -[RDGq]| -V\d?)*"
)
_SOX_EFFECTS = r"(?: (?:speed|rate|remix|channels|vol) [\d.]+k?| trim [\d.]+(?: =?[\d.]+)?)*"
_FFMPEG_QUIET = r"(?: -nostdin| -hide_banner| -y| -(?:v|loglevel) \w+)*"
_FFMPEG_FORMAT = r"(?: -f wav| -(?:acodec|c:a) pcm_s16le| -a[rcb] \d+k?| -vn)"
# The decoder commands of Kaldi's recipes, which read one local file and write to standard output.
_ARGUMENT_PATTERN_BY_DECODER = {
    "flac": r"(?: -[cds]+| --(?:decode|stdout|silent|totally-silent))+ FILE",
    "sox": rf"{_SOX_FORMAT} FILE{_SOX_FORMAT} -{_SOX_EFFECTS}",
    "sph2pipe": r"(?: -f (?:wav|rif)| -p| -c [12]| -t [\d.]*:[\d.]*)* FILE",
    "ffmpeg": rf"{_FFMPEG_QUIET} -i FILE(?:{_FFMPEG_FORMAT}{_FFMPEG_QUIET})+ (?:-|pipe:1?)",
}
# Excludes what a decoder would interpret as an option, a pipe, a URL, a glob or a playlist.
_LOCAL_FILE = re.compile(r"[^-|@][^:|*?\[\]$`]*(?<!\.m3u)(?<!\.m3u8)(?<!\.pls)", re.IGNORECASE)
_SHELL_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s|<>;&'"]+)""")
_SHELL_QUOTING = re.compile(r"""['"\\]""")


@dataclass(frozen=True)
class AudioSource:
    """A recording: a file, a WAV file embedded in an archive, or the output of a command.

    Attributes:
        path: The absolute path of the file; None for a shell command.
        offset: The byte offset of an embedded WAV file.
        command: The arguments of a decoder, or of the shell whose last argument is the script.
        working_directory: The directory in which a shell command runs.
    """

    path: str | None
    offset: int = 0
    command: tuple[str, ...] = ()
    working_directory: str | None = None

    def __str__(self) -> str:
        """Return a wav.scp value that does not depend on the current directory."""
        if not self.command:
            return f"{self.path}:{self.offset}" if self.offset else str(self.path)
        if self.working_directory:
            return f"cd {shlex.quote(self.working_directory)} && {self.command[-1]} |"
        return f"{shlex.join(self.command)} |"

    @property
    def display_name(self) -> str:
        return self.path or str(self)

    def list_files(self) -> list[str]:
        """Return the input files. For a shell command, these are its words that name files."""
        if self.path:
            return [self.path]
        words = ("".join(groups) for groups in _SHELL_WORD.findall(self.command[-1]))
        paths = (_make_path_absolute(word, str(self.working_directory)) for word in words)
        return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113

    def open(self) -> BinaryIO:
        """Return the encoded audio as a seekable binary file, which the caller closes."""
        if self.command:
            return io.BytesIO(self._run_command())
        assert self.path
        try:
            file = open(self.path, "rb", buffering=0)  # noqa: PTH123, SIM115
        except OSError as error:
            raise InvalidAudioError(f"cannot read {self.path}: {error.strerror}") from None
        if not self.offset and file.seekable():
            return file
        with file:
            if not self.offset:  # A named pipe.
                return io.BytesIO(file.read())
            file.seek(self.offset)
            riff_header = file.read(8)
            riff_size = int.from_bytes(riff_header[4:], "little")
            return io.BytesIO(riff_header + file.read(riff_size))

    def _run_command(self) -> bytes:
        # -R seeds the dither of every sox in the command, so that the samples are repeatable.
        environment = os.environ | {"SOX_OPTS": f"{os.environ.get('SOX_OPTS', '')} -R".strip()}
        try:
            process = subprocess.run(
                self.command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=self.working_directory,
                env=environment,
                check=False,
            )
        except OSError as error:
            message = f"cannot run {self.command[0]}: {error.strerror}"
            if "/" not in self.command[0]:
                message += "; put it on PATH, or give its full path and pass --allow-commands"
            raise InvalidAudioError(message) from None
        if process.returncode:
            last_error_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InvalidAudioError(
                f"the command {quote_text(str(self))} failed with status {process.returncode}:"
                f" {quote_text(last_error_line)}"
            )
        return process.stdout


def parse_audio_source(value: str, root_directory: str, *, allow_commands: bool) -> AudioSource:
    """Parse a wav.scp value. Relative paths start at `root_directory`, which is absolute."""
    if not value.endswith("|"):
        path, separator, offset = value.rpartition(":")
        if separator and offset.isdecimal():
            return AudioSource(_make_path_absolute(path, root_directory), int(offset))
        return AudioSource(_make_path_absolute(value, root_directory))
    command_line = value.removesuffix("|").strip()
    if decoder_source := _parse_decoder_command(command_line, root_directory, allow_commands):
        return decoder_source
    if not allow_commands:
        raise InputError(
            f"the command {quote_text(command_line)} is not a plain flac, sox, sph2pipe or ffmpeg"
            " command, and was not run; if you trust it, pass --allow-commands"
        )
    command = ("bash", "-o", "pipefail", "-c", command_line)
    return AudioSource(None, command=command, working_directory=root_directory)


def _make_path_absolute(path: str, root_directory: str) -> str:
    """Join paths as strings, because pathlib takes longer than reading a short recording."""
    if path.startswith("~"):
        path = os.path.expanduser(path)  # noqa: PTH111
    if not path.startswith("/"):
        path = f"{root_directory}/{path}"
    if "\\" in path and not Path(path).exists():  # Written on Windows.
        return path.replace("\\", "/")
    return path


def _parse_decoder_command(
    command_line: str, root_directory: str, allow_commands: bool
) -> AudioSource | None:
    """Return the source of a known decoder command, or None for any other command."""
    split_words = shlex.split if _SHELL_QUOTING.search(command_line) else str.split
    try:
        program, *arguments = split_words(command_line)
    except ValueError:
        return None
    decoder = program.rpartition("/")[2]
    if decoder not in _ARGUMENT_PATTERN_BY_DECODER:
        return None
    # Without allow_commands the decoder is found on PATH, so that a table cannot choose a program.
    executable = decoder
    if allow_commands and "/" in program:
        if "$" in program:  # Only the shell expands variables.
            return None
        executable = shutil.which(_make_path_absolute(program, root_directory)) or decoder
    for index in reversed(range(len(arguments))):
        leading_arguments, trailing_arguments = arguments[:index], arguments[index + 1 :]
        template = " ".join(["", *leading_arguments, "FILE", *trailing_arguments])
        if not re.fullmatch(_ARGUMENT_PATTERN_BY_DECODER[decoder], template):
            continue
        if any(" " in argument for argument in leading_arguments + trailing_arguments):
            continue
        path = _make_path_absolute(arguments[index], root_directory)
        if executable == "flac":  # libsndfile returns the same samples without a subprocess.
            return AudioSource(path)
        if _LOCAL_FILE.fullmatch(arguments[index]):
            command = (executable, *leading_arguments, path, *trailing_arguments)
            return AudioSource(path, command=command)
    return None
