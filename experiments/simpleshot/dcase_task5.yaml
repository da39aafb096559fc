description: SimpleShot on DCASE Task 5, with the paper's settings
extends: [_parts/simpleshot, data_modules/dcase_task5]
