import pytest

# Each emulated case takes seconds, and whole first-order runs are compared there elsewhere.
each_order_and_device = pytest.mark.parametrize(
    ("second_order", "device"),
    [(False, "cpu"), (True, "cpu"), pytest.param(True, "cuda", marks=pytest.mark.gpu)],
    indirect=["device"],
)
