"""The corpora that have public archives.

Addresses and MD5 sums are those that other tools publish: soundata for UrbanSound8K and Task 5,
HEAR's preprocessing for NSynth, and loaders that pin the same commit or record for the rest.
"""

from typing import NamedTuple


class Archive(NamedTuple):
    """One file to fetch, and the sums that it may have."""

    url: str
    md5: tuple[str, ...]
    strip_top_folder: bool = True


class Corpus(NamedTuple):
    """A corpus's archives, who made it, and on what terms."""

    credit: str
    licence: str
    archives: list[Archive]
    remainder: str = ""  # what the archives lack, and how to get it


_ESC50 = (
    "https://github.com/karolpiczak/ESC-50/archive/33c8ce9eb2cf0b1c2f8bcf322eb349b6be34dbb6.zip"
)
_NSYNTH = "http://download.magenta.tensorflow.org/datasets/nsynth/nsynth-{}.jsonwav.tar.gz"
_ZENODO = "https://zenodo.org/records/{}/files/{}"

CORPORA = {
    "esc50": Corpus(
        "K. Piczak, 2015",
        "CC BY-NC 3.0",
        # GitHub packs the archive on demand, and two sums are on record for this one commit.
        [Archive(_ESC50, ("071b44018315e034b2c6e8064543d19c", "629e8e9ebc1592bcceb06da6bec40275"))],
    ),
    "nsynth": Corpus(
        "Engel et al., 2017",
        "CC BY 4.0",
        [
            Archive(_NSYNTH.format("test"), ("5e6f8719bf7e16ad0a00d518b78af77d",), False),
            Archive(_NSYNTH.format("valid"), ("87e94a00a19b6dbc99cf6d4c0c0cae87",), False),
            Archive(_NSYNTH.format("train"), ("fde6665a93865503ba598b9fac388660",), False),
        ],
    ),
    "urbansound8k": Corpus(
        "Salamon, Jacoby and Bello, 2014",
        "CC BY-NC",
        [
            Archive(
                _ZENODO.format(1203745, "UrbanSound8K.tar.gz"),
                ("9aa69802bbf37fb986f71ec1483a196e",),
            )
        ],
    ),
    "dcase_task5": Corpus(
        "Nolasco et al., 2022",
        "CC BY 4.0",
        [
            Archive(
                _ZENODO.format(6482837, "Development_Set.zip"),
                ("cf4d3540c6c78ac2b3df2026c4f1f7ea",),
            )
        ],
    ),
    "desed": Corpus(
        "Turpault, Serizel, Salamon and Shah, 2019",
        "see https://zenodo.org/records/4560759; the clips keep their YouTube terms",
        [
            Archive(
                _ZENODO.format(4560759, "DESED_public_eval.tar.gz"),
                ("c1bf328257523f7e93244f3c1b160eb4",),
            )
        ],
        "That is the public evaluation set. The other real clips come from YouTube. To get them "
        "and the synthetic clips, clone https://github.com/DCASE-REPO/DESED_task, and in "
        "recipes/dcase2022_task4_baseline run:\n"
        "  python generate_dcase_task4_2022.py --basedir BASE\n"
        "The corpus is then BASE/dcase/dataset. Download desed into that folder.",
    ),
}
