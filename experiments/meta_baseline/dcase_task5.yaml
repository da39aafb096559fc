description: Meta-Baseline on DCASE Task 5, with the paper's settings
extends: [_parts/meta_baseline, data_modules/dcase_task5]
