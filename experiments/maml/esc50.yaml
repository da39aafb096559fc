description: MAML on ESC-50, with the paper's settings
extends: [_parts/maml, data_modules/esc50]
