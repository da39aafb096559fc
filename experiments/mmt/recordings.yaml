description: Meta Mean Teacher on your own recordings, in minutes on a CPU
extends: [mmt/crnn_cpu, data_modules/recordings]
