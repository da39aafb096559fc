description: Meta-Curvature on ESC-50, with the paper's settings
extends: [_parts/meta_curvature, data_modules/esc50]
