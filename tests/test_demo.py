def test_demo_shows_predictions_recurring_concepts_and_then_the_failure(ecd_agent):
    result = ecd_agent("demo")
    assert (result.returncode, result.stderr) == (0, "")
    before, after = result.stdout.split("The heating fails")
    assert "prediction" in before
    assert before.count("recurring_concept") >= 4
    assert any("new_concept" in line and "temperature" in line for line in after.splitlines())
