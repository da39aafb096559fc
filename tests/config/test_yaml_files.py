import pytest

from sedmeta.config.presets import load_preset
from sedmeta.core.errors import SedmetaError

BOMB = "n0: &n0 [x]\n" + "".join(f"n{n}: &n{n} [{f'*n{n - 1}, ' * 10}]\n" for n in range(1, 10))
MERGE_BOMB = "n0: &n0 {x: 1}\n" + "".join(
    f"n{n}: &n{n} {{<<: [{f'*n{n - 1}, ' * 10}]}}\n" for n in range(1, 10)
)
BAD = {
    "model:\n  inner_rate: 1\nmodel:\n  dropout: 0\n": "key model twice, in lines 1 and 3",
    "data: {ways: 3, ways: 4}": "key ways twice",
    "model.dropout: 0\nmodel:\n  dropout: 0.1\n": "sets model.dropout twice",
    BOMB: "aliases are unfolded",
    MERGE_BOMB: "aliases are unfolded",
    "model: &own {again: *own}": "holds itself",
    "model: " + "[" * 5000 + "]" * 5000: "nested too deeply",
    "#" * 2_000_000: "too large",
    "model:\xa0{}\ndata: {}": "non-breaking space",
    "- a list": "must hold options",
    "day: 2024-13-45": "not valid YAML",
}


@pytest.mark.parametrize(("text", "message"), BAD.items(), ids=BAD.values())
def test_a_bad_file_gets_its_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SedmetaError, match=message):
        load_preset(tmp_path / "mine.yaml")


def test_files_and_values_on_the_command_line_are_held_to_the_same(sedmeta, tmp_path):
    (tmp_path / "more.yaml").write_text("data: {ways: 3, ways: 4}")
    for option in (f"--config={tmp_path}/more.yaml", "--data.parts={weak: {}, weak: {}}"):
        assert "twice" in sedmeta("fit", "mmt/demo", "--out", tmp_path / "run", option).refusal


def test_aliases_dotted_keys_and_short_forms_mean_what_they_say(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: maml_gb/demo\nmodel.backbone.width: &size 7\ndata: {ways: *size}\n"
        "model:\n  weighting: sedmeta.algorithms.MeanWeighting\n"
    )
    config = load_preset(tmp_path / "mine.yaml")
    model = config["model"]["init_args"]
    assert (model["backbone"]["init_args"]["width"], config["data"]["init_args"]["ways"]) == (7, 7)
    assert model["weighting"] == {"class_path": "sedmeta.algorithms.MeanWeighting"}
