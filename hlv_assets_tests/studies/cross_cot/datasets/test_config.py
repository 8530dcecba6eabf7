import pytest
from pydantic import ValidationError

from hlv_assets.studies.cross_cot.items.config import DatasetConfig, canonical_name


def test_only_chaosnli_names_are_changed():
    assert [canonical_name(name) for name in ("alphaNLI", "SNLI", "MyData")] == ["anli", "snli", "MyData"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": [True, False]}, "Put such options in quotes"),
        ({"options": ["only"]}, "give 2 to 26 options"),
        ({"options": [str(n) for n in range(27)]}, "give 2 to 26 options"),
        ({"options": ["a", "a"]}, "listed twice"),
        ({"prompt": "{text"}, "a brace has no partner"),
        ({"prompt": "{text!r}"}, "no plain name"),
        ({"prompt": 'Reply as {"answer": 1}'}, "write a literal brace as"),
        ({"label": "a", "label_dist": "b"}, "Keep one"),
        ({"format": "demo", "path": "x.csv"}, "built-in items"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        DatasetConfig(**settings)
