description: Meta-Curvature on DCASE Task 5, with the paper's settings
extends: [_parts/meta_curvature, data_modules/dcase_task5]
