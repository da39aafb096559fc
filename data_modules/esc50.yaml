description: ESC-50, with MetaAudio's split of 35, 5 and 10 classes
extends: data_modules/_clips
data:
  layout: esc50
  seconds: 5.0
