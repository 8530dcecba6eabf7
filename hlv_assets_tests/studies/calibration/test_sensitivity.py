import pytest

from hlv_assets.studies.calibration.sensitivity import what_is_detectable


@pytest.mark.parametrize(
    ("n_traps", "n_curves", "words"),
    [
        (210, 1, ["210 trap questions show a gap of 0.10", "takes 787 questions", "an ECE of 0.07 on 210"]),
        (210, 5, ["a gap of 0.12", "takes 1,171 questions", "an ECE of 0.07"]),
        (21, 1, ["claims nothing", "takes 787 questions", "an ECE of 0.21 on 21"]),
        (0, 1, []),
    ],
)
def test_the_sentences_follow_the_sample_and_the_number_of_curves(n_traps, n_curves, words):
    for sentence, expected in zip(what_is_detectable(n_traps, n_curves, n_bins=10), words, strict=True):
        assert expected in sentence
