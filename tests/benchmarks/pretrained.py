"""`classify --pretrained` with the real CLAP. It has a row only if the model is in the cache."""

from tests.benchmarks.corpora import write_copies
from tests.benchmarks.rows import BFLOAT16, Row, command, script, seconds
from tests.pretrained import clap_in_cache
from tests.reference import clap


def classify(model, clips):
    def prepare():
        write_copies("clips", clips, 5, 44_100)
        write_copies("support", 25, 5, 44_100, classes=5)

    def plain(bfloat16):
        return lambda: seconds(script, clap.classify, model, "clips", "support", bfloat16)

    return Row(
        f"`classify --pretrained`, {clips} clips",
        lambda: seconds(command, "classify", "--pretrained", model, "clips", "--support=support"),
        {"plain transformers": plain(BFLOAT16)},
        prepare,
        {"the same in float32": plain(False)},
    )


ROWS = [classify(model, 1000)] if (model := clap_in_cache()) else []
