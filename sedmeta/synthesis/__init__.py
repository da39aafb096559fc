"""Making labelled audio: soundscapes from isolated sounds, and toy sounds."""
