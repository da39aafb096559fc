import pytest


@pytest.mark.parametrize(
    ("name", "status", "finding"),
    [
        ("Recurrent", 0, "(batch, 16, 30) to (batch, 15, 8)"),
        ("Attentive", 0, "Usable"),
        ("PartlyFrozen", 0, "unused, and will not learn: unused.weight, unused.bias"),
        ("Branching", 0, "does not run under vmap"),
        ("PaperSized", 1, "fails on features"),
        ("ForgotBatchFirst", 1, "batch_first"),
        ("Detached", 1, "no gradient reaches"),
        ("WrongCurvature", 1, "off their finite differences"),
    ],
)
def test_check_says_what_is_wrong(sedmeta, name, status, finding):
    outcome = sedmeta(
        "check", "--backbone", f"tests.user_backbones.{name}", "--bands", 16, "--frames", 30
    )
    assert (outcome.status, finding in outcome.out) == (status, True), outcome.out


def test_a_class_that_cannot_be_built(sedmeta):
    assert "Cannot import" in sedmeta("check", "--backbone", "nowhere.Net").refusal
    assert "--init_args" in sedmeta("check", "--backbone", "torch.nn.Linear").refusal
