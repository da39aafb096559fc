description: MAML on ESC-50, as MetaAudio runs it
extends: [_parts/maml, data_modules/esc50]
