import pytest

from hlv_assets.cli.setup import preset_text
from hlv_assets.config.loading import load_config
from hlv_assets.errors import HlvError
from hlv_assets.studies.listed import ProjectConfig

CLEAN = "models:\n  small: {checkpoint: lab/m}\ncross_cot:\n  cue: 'Réponse:'\n"
LAUGHS = "a: &a [1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefg", "bcdefgh", strict=True)
)


def load(tmp_path, content):
    (tmp_path / "hlv.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(tmp_path / "hlv.yaml", ProjectConfig)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, CLEAN.replace("\n", "\r\n\r\n").encode(encoding)) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "cross_cot:\n  seed: 1\n  num_chunk: 3\n",
            r":3: cross_cot\.num_chunk: unknown setting\. Did you mean 'num_chunks'",
        ),
        ("Models: {}\n", r":1: Models: unknown setting\. Did you mean 'models'"),
        ("models:\n  a|b: {checkpoint: x}\n", r":2: models\.a\|b: 'a\|b' cannot be a name"),
        ("models:\n  a: {checkpoint: x}\n  a: {checkpoint: y}\n", r":3: 'a' is set twice"),
        ("models:\n  a: {dtype: float32}\n", r":2: models\.a\.checkpoint: Field required"),
        ("calibration:\n  temperature: 0,7\n", r":2: calibration\.temperature: .*decimal point"),
        ("cross_cot:\n  num_chunks: 0\n", r":2: cross_cot\.num_chunks: .*greater than or equal to 1"),
        ("cross_cot:\n  num_chunks: yes\n", r":2: cross_cot\.num_chunks: .*not true or false"),
        ("cross_cot:\n\tseed: 1\n", r":2: not valid YAML.*not tabs"),
        ("models: {a: x}\ncross_cot: {readers: [b]}\n", r"cross_cot\.readers: no model is named 'b'"),
        ("datasets: {anli: {}, alphanli: {}}\n", r"'anli' is listed twice"),
        ("schedule: {cron: nightly}\n", r":1: schedule\.cron: "),
        ("schedule: {cron: '61 * * * *'}\n", r":1: schedule\.cron: "),
        ("- models\n", r":1: expected settings"),
        ("a: " + "[" * 5000, r"nested more than"),
        (LAUGHS, r"more than 100,000 values"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_setting_gets_one_message_with_its_line(tmp_path, text, message):
    with pytest.raises(HlvError, match=message):
        load(tmp_path, text)


def test_a_key_pasted_in_place_of_its_variable_is_not_repeated(tmp_path):
    with pytest.raises(HlvError, match="api_key_env") as refusal:
        load(tmp_path, "models: {a: {checkpoint: m, server: {kind: openai, url: 'http://h', api_key_env: sk-secret}}}")
    assert "secret" not in str(refusal.value)


def test_an_empty_section_switches_its_study_on(tmp_path):
    config = load(tmp_path, "models: {a: x}\ncalibration:\n")
    assert (config.cross_cot, config.calibration_models) == (None, ["a"])


def test_a_hosted_api_takes_only_the_roles_that_it_can(tmp_path):
    hosted = "models: {h: {checkpoint: m, server: {kind: openai, url: 'http://127.0.0.1:9'}}}\n"
    config = load(tmp_path, hosted + "cross_cot:\ncalibration: {budget_modes: [forced, prompted]}")
    assert (config.readers, config.budget_modes("h")) == ([], ["prompted"])
    for role in ("cross_cot: {readers: [h]}", "calibration: {models: [h]}"):
        with pytest.raises(HlvError, match="'h' is a hosted chat API"):
            load(tmp_path, hosted + role)


@pytest.mark.parametrize(("preset", "readers", "answerers"), [("laptop", 2, 2), ("gpu", 3, 3), ("paper", 7, 2)])
def test_presets_are_valid(tmp_path, preset, readers, answerers):
    config = load(tmp_path, preset_text(preset))
    assert (len(config.readers), len(config.calibration_models)) == (readers, answerers)
