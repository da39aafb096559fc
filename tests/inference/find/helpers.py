import numpy as np


def task5_table(path, calls, name="a.wav"):
    path.write_text(
        "Audiofilename,Starttime,Endtime,Q\n" + "".join(f"{name},{a},{b},POS\n" for a, b in calls)
    )
    return path


def audacity_table(path, calls, more=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{a}\t{b}\twhip\n" for a, b in calls) + more)
    return path


def assert_found(events, calls, within=0.03):
    np.testing.assert_allclose([event[1:3] for event in events], calls, atol=within)
