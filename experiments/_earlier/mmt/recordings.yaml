# The preset as 0.1.0 had it, with which that release's runs resume.
extends: [mmt/crnn_cpu, data_modules/recordings]
