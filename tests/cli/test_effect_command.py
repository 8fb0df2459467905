import json

from bnsl_cli import estimate_effect


def test_json_equals_the_python_result_and_level_changes_the_interval(run_bnsl):
    command = "effect asia.csv --treatment smoke --outcome dysp --roots smoke --json"
    document = json.loads(run_bnsl(command))
    assert (
        document
        == {"format": 1} | estimate_effect("asia.csv", "smoke", "dysp", knowledge={"roots": ["smoke"]}).to_dict()
    )
    [contrast] = document["contrasts"]
    assert (contrast["from"], contrast["to"]) == ("no", "yes")
    [wider] = json.loads(run_bnsl(f"{command} --level 0.99"))["contrasts"]
    assert wider["low"] < contrast["low"] < contrast["estimate"] < contrast["high"] < wider["high"]


def test_text_names_the_effect_the_sensitivity_and_the_deciding_option(run_bnsl):
    text = " ".join(run_bnsl("effect asia.csv --treatment smoke --outcome dysp").split())
    assert "From no to yes, dysp = yes: +2" in text
    assert "Tiers in --knowledge" in text
    text = " ".join(run_bnsl("effect asia.csv --treatment smoke --outcome dysp --roots smoke --by tub").split())
    assert "unmeasured confounder" in text
    assert "tub: no (" in text
