import json
import subprocess
import sys

import numpy as np
import pytest

import sedmeta as package
from tests.generated import write_calls
from tests.inference.find.helpers import assert_found, audacity_table


@pytest.fixture
def saved(tmp_path):
    table = audacity_table(tmp_path / "a.txt", write_calls(tmp_path / "a.wav", count=6)[:5])
    write_calls(tmp_path / "b.wav", count=6, seed=1)
    found = package.find(tmp_path / "b.wav", table, save=tmp_path / "whip.search").rows
    return tmp_path / "whip.search", found


def test_a_search_is_the_same_each_time_and_needs_no_examples_or_torch(saved, tmp_path):
    path, found = saved
    assert_found(found, write_calls(tmp_path / "b.wav", count=6, seed=1))
    package.find(tmp_path / "a.wav", tmp_path / "a.txt", save=tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    (tmp_path / "a.wav").unlink()
    assert package.find(tmp_path / "b.wav", search=path).rows == found
    script = (
        "import sys, sedmeta.cli as cli; assert not cli.main(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, "find", "b.wav", "--search", path, "--out", "o.csv"]
    modules = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert not {"torch", "lightning"} & set(modules)


class Trap:
    def __reduce__(self):
        return pytest.exit, ("a pickle was run",)


def test_a_damaged_or_foreign_search_is_refused(saved, tmp_path):
    arrays = dict(np.load(saved[0]))
    header = json.loads(arrays["header"].item())

    def with_analysis(**changes):
        (label,) = header["labels"]
        labels = [label | {"analysis": label["analysis"] | changes}]
        return {"header": json.dumps(header | {"labels": labels})}

    def refusal(path):
        with pytest.raises(package.SedmetaError) as caught:
            package.find(tmp_path / "b.wav", search=path)
        return str(caught.value)

    for change in (
        {"0.network": np.array([Trap()])},
        {"0.network": arrays["0.network"][:-1]},
        {"0.examples": arrays["0.examples"] * np.nan},
        {"0.rulers": arrays["0.rulers"][:, 1:]},
        with_analysis(hop=0),
        with_analysis(window=2**40),
    ):
        np.savez(tmp_path / "bad.npz", **arrays | change)
        assert "is damaged" in refusal(tmp_path / "bad.npz")
    np.savez(tmp_path / "new.npz", header=json.dumps(header | {"search_format": 2}))
    assert "a search of format 2" in refusal(tmp_path / "new.npz")
    assert "goes after --examples" in refusal(tmp_path / "a.txt")
    assert "No such file" in refusal(tmp_path / "absent")
