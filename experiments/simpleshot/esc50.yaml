description: SimpleShot on ESC-50, with the paper's settings
extends: [_parts/simpleshot, data_modules/esc50]
