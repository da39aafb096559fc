description: Meta-Baseline on ESC-50, with the paper's settings
extends: [_parts/meta_baseline, data_modules/esc50]
