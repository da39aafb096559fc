"""From audio files to features."""

from sedmeta.audio.decoding import AudioInfo, find_audio, inspect_audio, read_audio
from sedmeta.audio.frontend import FrontEnd, LogMel

__all__ = ["AudioInfo", "FrontEnd", "LogMel", "find_audio", "inspect_audio", "read_audio"]
