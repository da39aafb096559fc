"""From audio files to features."""

lazy from sedmeta.audio.decoding import find_audio, inspect_audio, read_audio
lazy from sedmeta.audio.frontend import FrontEnd, LogMel

__all__ = ["FrontEnd", "LogMel", "find_audio", "inspect_audio", "read_audio"]
