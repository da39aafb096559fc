import csv
import shutil

import numpy as np
import pytest
import soundfile
import torch

import sedmeta as package
from sedmeta.backbones.pretrained.families import family_of
from sedmeta.backbones.pretrained.text import SoundNames
from sedmeta.inference.classify.classes import NONE_OF_THESE
from sedmeta.inference.classify.embedding_classifier import EmbeddingClassifier, Examples
from sedmeta.synthesis.toy_sounds import RATE
from tests import pretrained
from tests.generated import write_sound
from tests.runs.processes import start

NAMES = ["Low_tone", "mid tone", "high"]


@pytest.fixture(scope="module")
def clap(tmp_path_factory):
    torch.manual_seed(0)
    return pretrained.save_small_model("clap", tmp_path_factory.mktemp("clap"))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """A random network tells only copies apart, so each clip is one of its class's examples."""
    monkeypatch.chdir(tmp_path)
    for kind, name in enumerate(NAMES):
        for seed in range(1 + kind):
            write_sound(tmp_path / f"support/{name}/{seed}.wav", kind, seed=0)
        write_sound(tmp_path / f"clips/{kind}.wav", kind, seed=0)


def rows_of(outcome):
    assert outcome.out.startswith("filename,label,confidence\n"), outcome.err
    return [(a, b, float(c)) for a, b, c in list(csv.reader(outcome.out.splitlines()))[1:]]


@pytest.mark.parametrize("family", pretrained.FAMILIES)
def test_each_family_labels_clips_alone_as_in_a_batch(sedmeta, family, tmp_path):
    model = pretrained.save_small_model(family, tmp_path / "model")
    write_sound(tmp_path / "clips/brief.wav", seconds=0.01)
    write_sound(tmp_path / "clips/long.wav", seconds=12)
    (tmp_path / "clips/bad.wav").touch()
    together = sedmeta("classify", "--pretrained", model, "clips", "--support", "support")
    assert "bad.wav is empty" in together.refusal
    rows = rows_of(together)
    assert [row[1] for row in rows[:3]] == NAMES
    assert len(rows) == 5
    alone = package.classify(audio="clips/1.wav", support="support", pretrained=model)
    assert alone.rows == [rows[1]]


def test_names_stand_alone_or_join_the_examples(sedmeta, clap):
    def ranked(*options):
        rows = rows_of(
            sedmeta("classify", "clips/0.wav", "--pretrained", clap, "--top=9", *options)
        )
        assert [row[2] for row in rows] == sorted((row[2] for row in rows), reverse=True)
        assert sum(row[2] for row in rows) == pytest.approx(1, abs=1e-5)
        return {row[1]: row[2] for row in rows}

    assert ranked("--labels", "dog bark", "=siren").keys() == {"dog bark", "'=siren"}
    named = ranked("--support=support", "--labels")
    assert named != ranked("--support=support")
    assert named == ranked("--support=support", "--labels", "low tone", "MID-TONE")
    more = ranked("--support=support", "--labels", "siren")
    assert {name: more[name] / (1 - more["siren"]) for name in NAMES} == pytest.approx(
        named, abs=1e-4
    )


def test_names_are_compared_as_the_model_does(clap):
    import transformers

    model = transformers.AutoModel.from_pretrained(clap)
    embeddings, names = torch.randn(3, 16), ["dog", "a far siren"] * 5
    cosines = SoundNames(family_of(clap), names).similarity(embeddings).float()
    assert torch.equal(cosines[:, 0].argsort(), cosines[:, 8].argsort())
    tokens = transformers.AutoTokenizer.from_pretrained(clap)(["dog"], return_tensors="pt")
    text = model.get_text_features(**tokens).pooler_output
    theirs = torch.cosine_similarity(model.audio_projection(embeddings), text)
    torch.testing.assert_close(cosines[:, 0], theirs, atol=0.05, rtol=0)


def test_background_or_a_threshold_gives_none_of_these(sedmeta, clap):
    command = ["classify", "--pretrained", clap, "clips", "--support=support"]
    plain = rows_of(sedmeta(*command))
    doubted = rows_of(sedmeta(*command, "--threshold=1", "--top=2"))
    assert doubted[:2] == [
        ("0.wav", NONE_OF_THESE, pytest.approx(1 - plain[0][2], abs=2e-6)),
        plain[0],
    ]
    rows = rows_of(sedmeta(*command, "--background=support/high"))
    assert [row[1] for row in rows] == [*NAMES[:2], NONE_OF_THESE]
    rows = rows_of(sedmeta(*command, "--background=support/high", "--background=support/mid tone"))
    assert rows[0][1] == NAMES[0]
    assert rows[2][1] == NONE_OF_THESE


def clusters(noise, shots, queries=300):
    """Five classes that also vary, much more, along a few shared directions."""
    centres, nuisance = torch.randn(5, 64).double(), torch.randn(2, 64).double()

    def draw(labels):
        own, shared = (torch.randn(len(labels), size).double() for size in (64, 2))
        return centres[labels] + noise * own + 2 * shared @ nuisance

    labels, truth = torch.arange(5).repeat(shots), torch.arange(5).repeat(queries)
    return Examples(draw(labels), labels, torch.arange(5 * shots) // 5), draw(truth), truth


@pytest.mark.parametrize("noise", [2, 4])
def test_confidence_follows_how_hard_the_examples_are(noise):
    examples, queries, truth = clusters(noise, shots=40)
    confidence, label = EmbeddingClassifier(examples, None, None, True)(queries).max(1)
    accuracy = float((label == truth).double().mean())
    assert float(confidence.mean()) == pytest.approx(accuracy, abs=0.06)
    means = examples.embeddings.view(-1, 5, 64).mean(0)
    plain = torch.cosine_similarity(queries[:, None], means, dim=-1).argmax(1)
    assert accuracy > (plain == truth).double().mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("clips", "--support DIR or --labels"),
        ("--labels dog siren clips", "Name the audio to classify, before --labels"),
        ("clips --labels dog siren clips/0.wav", "is a path"),
        ("clips --labels dog", "One is enough with --background"),
        ("clips --labels dog Dog", "given twice"),
        ("clips --labels dog _", "is empty"),
        (f"clips --labels dog {'a' * 600}", "too long"),
        ("clips --support support --top 0", "top must be at least 1"),
        ("clips --support support --threshold 50", "between 0 and 1"),
        ("clips --support support --background nowhere", "nowhere"),
        ("clips --support support --allow mine", "--allow is for a run"),
        ("run.ckpt clips --support support", "either a run or --pretrained"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_get_one_message(sedmeta, clap, options, message):
    assert message in sedmeta("classify", "--pretrained", clap, *options.split()).refusal


def test_names_need_a_model_that_knows_text(sedmeta, clap, tmp_path):
    def refusal(*model):
        return sedmeta("classify", *model, "clips", "--labels", "dog", "siren").refusal

    assert "a run knows no words" in refusal("run.ckpt")
    whisper = pretrained.save_small_model("whisper", tmp_path / "whisper")
    assert "--labels needs a CLAP model" in refusal("--pretrained", whisper)
    wordless = shutil.copytree(clap, "wordless", ignore=shutil.ignore_patterns("tokenizer*"))
    assert "no files for AutoTokenizer" in refusal("--pretrained", wordless)


def test_a_model_that_is_out_of_reach_gets_one_message(tmp_path):
    command = ["classify", "--pretrained", pretrained.CLAP, "clips", "--support=support"]
    _, message = start(*command, HF_HUB_OFFLINE=1, HF_HUB_CACHE=tmp_path / "empty").communicate()
    assert message.count("\n") == 1
    assert f"hf download {pretrained.CLAP}" in message


def test_the_real_clap_knows_sounds_by_name_and_by_example(tmp_path):
    model, time = pretrained.cached_clap(), np.arange(2 * RATE) / RATE
    for folder, seed in {"examples/{}/a.wav": 0, "new/{}.wav": 1}.items():
        sounds = {
            "beeping": np.sin(2 * np.pi * (900 + 300 * seed) * time) * (time % 0.5 < 0.25),
            "white noise": np.random.default_rng(seed).uniform(-1, 1, len(time)),
        }
        for name, sound in sounds.items():
            (path := tmp_path / folder.format(name)).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, 0.3 * sound, RATE)
    for classes in ({"labels": [*sounds, "dog bark"]}, {"support": "examples"}):
        rows = package.classify(audio="new", pretrained=model, **classes).rows
        assert [row.label for row in rows] == list(sounds)
        assert min(row.confidence for row in rows) > 0.8
