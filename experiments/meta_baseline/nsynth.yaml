description: Meta-Baseline on NSynth, with the paper's settings
extends: [_parts/meta_baseline, data_modules/nsynth]
