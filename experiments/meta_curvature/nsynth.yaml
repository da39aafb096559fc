description: Meta-Curvature on NSynth, with the paper's settings
extends: [_parts/meta_curvature, data_modules/nsynth]
