"""One project's assets, checks, jobs and resources: all that a run needs."""

from collections.abc import Sequence
from contextlib import suppress

import dagster as dg

from hlv_assets.assets.checks import sql_checks
from hlv_assets.assets.executors import executor
from hlv_assets.assets.extension_assets import EXTENSIONS_JOB, extension_assets, extensions_job
from hlv_assets.assets.factory import dagster_asset
from hlv_assets.assets.jobs import checks_job, publish, stage_jobs, take_checksums
from hlv_assets.assets.resources import ProjectResource, ResultsResource
from hlv_assets.assets.settings import CONFIG_FILE, config_check, settings_asset
from hlv_assets.assets.shown import EVERY_ASSET, Graph
from hlv_assets.assets.stale import staleness_check
from hlv_assets.config.root import Config
from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions
from hlv_assets.planning.graph import ASSETS, all_tables
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.studies.listed import ProjectConfig


def settings_of(layout: Layout) -> tuple[Config, Extensions]:
    """The graph loads even without a usable project. The sensor and each step then say what is wrong with it."""
    config, extensions = ProjectConfig.model_validate({}), Extensions()
    with suppress(HlvError):
        config = (project := Project.open(layout.root)).config
        extensions = _checked(project.extensions())
    return config, extensions


def catalogue(layout: Layout, config: Config, extensions: Extensions, graph: Graph) -> dg.Definitions:
    tables = all_tables(extensions)
    ours = [dagster_asset(ASSETS[name], tables.get(name), deps) for name, deps in graph.items()]
    settings, checks = [settings_asset(ASSETS[name]) for name in graph], sql_checks(graph)
    users_jobs = [
        dg.define_asset_job(EXTENSIONS_JOB, selection, description="Materializes the assets of your extensions.")
        for selection in extensions_job(extensions)
    ]
    return dg.Definitions(
        assets=[*ours, *settings, CONFIG_FILE, *extension_assets(extensions)],
        asset_checks=[*checks, config_check, staleness_check],
        jobs=[*stage_jobs(graph, checks), checks_job(checks), publish, take_checksums, *users_jobs],
        resources=_resources(layout),
        executor=executor(config.executor),
    )


def task_job(name: str, assets: Sequence[str]) -> dg.JobDefinition:
    """A job of the project in `HLV_PROJECT`, cut down to some of its assets, as the launch loop and Celery load it."""
    layout = Layout.find()
    config, extensions = settings_of(layout)
    if not assets:
        return catalogue(layout, config, extensions, EVERY_ASSET).resolve_job_def(name)
    tables = all_tables(extensions)
    own = [dagster_asset(ASSETS[asset], tables.get(asset), EVERY_ASSET[asset]) for asset in assets]
    job = dg.define_asset_job(name, dg.AssetSelection.assets(*assets))
    defs = dg.Definitions(own, jobs=[job], resources=_resources(layout), executor=executor(config.executor))
    return defs.resolve_job_def(name)


def _resources(layout: Layout) -> dict[str, dg.ResourceDefinition]:
    """None takes run config. A folder from there would bring its own extensions, or its own pickles."""
    folder = str(layout.root)
    return {
        "project": dg.ResourceDefinition(lambda _: ProjectResource(folder=folder), config_schema={}),
        "results": dg.ResourceDefinition(lambda _: ResultsResource(folder=folder), config_schema={}),
        "io_manager": dg.fs_io_manager.configured(lambda _: {}, config_schema={}),
    }


def _checked(extensions: Extensions) -> Extensions:
    extension_assets(extensions)
    all_tables(extensions)
    return extensions
