"""The project's `dagster.yaml`."""

import pytest
import yaml

from hlv_assets.assets import instance
from hlv_assets.errors import HlvError

NO_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


def rewritten(lab, **keys):
    path = lab.folder / "dagster_home/dagster.yaml"
    if keys:
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(keys))
    instance._write_settings(lab.project)
    return yaml.safe_load(path.read_text())


def test_dagster_reads_its_settings_whatever_the_folder_is_called(lab):
    with instance.open_instance(lab.project) as opened:
        assert (opened.telemetry_enabled, opened.nux_enabled) == (False, False)


def test_a_users_storage_is_kept_and_used(lab, tmp_path):
    storage = {"sqlite": {"base_dir": str(tmp_path / "elsewhere")}}
    assert rewritten(lab, storage=storage)["storage"] == storage
    instance.open_instance(lab.project).dispose()
    assert list(tmp_path.glob("elsewhere/**/runs.db"))
    lab.set(executor={"kind": "celery"})
    with pytest.raises(HlvError, match=r"dagster\.yaml: storage: Celery's workers cannot share SQLite"):
        rewritten(lab)


def test_the_storage_that_celery_needs_comes_and_goes_with_it_but_a_users_postgres_stays(lab):
    lab.set(executor={"kind": "celery"})
    ours = rewritten(lab)["storage"]
    lab.set(executor=None)
    assert "storage" not in rewritten(lab)
    assert rewritten(lab, storage=ours)["storage"] == ours


def test_the_output_logs_that_format_1_switched_off_are_switched_on(lab):
    assert "compute_logs" not in rewritten(lab, compute_logs=NO_LOGS)
    assert rewritten(lab, compute_logs=NO_LOGS | {"config": {}})["compute_logs"]
