description: MAML-GB on ESC-50, with the paper's settings
extends: [_parts/maml_gb, data_modules/esc50]
