description: SimpleShot on NSynth, with the paper's settings
extends: [_parts/simpleshot, data_modules/nsynth]
