import sys

from tests.benchmarks.runner import main

main(sys.argv[1:])
