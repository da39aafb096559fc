from sedmeta.cli import main
from tests.emulated_cuda.process import run_and_exit

run_and_exit(main)
