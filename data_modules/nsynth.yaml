description: NSynth's 1,006 instruments, with MetaAudio's split
extends: data_modules/_clips
data:
  layout: nsynth
  seconds: 4.0
