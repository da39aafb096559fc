from sedmeta._utils.console import report_on_stderr
from sedmeta.cli import main
from tests.emulated_cuda.process import run_and_exit

report_on_stderr()  # before the emulation imports Lightning, as in the command itself
run_and_exit(main)
