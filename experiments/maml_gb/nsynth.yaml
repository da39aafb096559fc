description: MAML-GB on NSynth, with the paper's settings
extends: [_parts/maml_gb, data_modules/nsynth]
