description: MAML-GB on your own folder per class, in minutes on a CPU
extends: [maml_gb/esc50_cpu, data_modules/folders]
