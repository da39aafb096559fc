description: MAML on NSynth, with the paper's settings
extends: [_parts/maml, data_modules/nsynth]
