description: MAML on DCASE Task 5, with the paper's settings
extends: [_parts/maml, data_modules/dcase_task5]
