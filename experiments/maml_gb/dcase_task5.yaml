description: MAML-GB on DCASE Task 5, with the paper's settings
extends: [_parts/maml_gb, data_modules/dcase_task5]
