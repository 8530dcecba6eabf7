"""The Dagster assets and checks that a project's extensions define."""

import dagster as dg

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.extensions import Extensions
from hlv_assets.planning.graph import ASSETS

EXTENSIONS_JOB = "run_extensions"

_RESOURCES = {"results", "io_manager"}


def extension_assets(extensions: Extensions) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """An asset's code version is its file's digest, and its group `extensions`, unless it says otherwise."""
    defined, specs = extensions.find(dg.AssetsDefinition), [each.value for each in extensions.find(dg.AssetSpec)]
    own = [key for each in defined for key in each.value.keys] + [spec.key for spec in specs]
    known = [*ASSETS, *(key.to_user_string() for key in own)]
    found: list[dg.AssetsDefinition | dg.AssetSpec] = [*specs]
    for each in defined:
        asset = each.value
        for name in (key.to_user_string() for key in asset.keys):
            if known.count(name) > 1:
                raise HlvError(f"{each.path}: an asset is already named '{name}'. Choose another name.")
        for name in {key.to_user_string() for key in asset.dependency_keys}.difference(known):
            raise HlvError(
                f"{each.path}: `{asset.node_def.name}` depends on '{name}', which is no asset. "
                f"{suggestion(name, known)} To read the tables, give it the parameter `results: ResultsResource`."
            )
        for name in asset.required_resource_keys - _RESOURCES - asset.resource_defs.keys():
            raise HlvError(f"{each.path}: `{asset.node_def.name}` asks for the resource '{name}'. Ours is `results`.")
        found.append(_with_defaults(asset, each.digest) if asset.keys else asset)
    return found


def extensions_job(extensions: Extensions) -> list[dg.AssetSelection]:
    """What `hlv run` materializes of them: the assets without partitions, and the checks. Empty if there are none."""
    assets = [each.value for each in extensions.find(dg.AssetsDefinition) if not each.value.partitions_def]
    keys = [key for asset in assets if asset.is_executable for key in asset.keys]
    checks = [key for asset in assets for key in asset.check_keys]
    return [dg.AssetSelection.assets(*keys) | dg.AssetSelection.checks(*checks)] if keys or checks else []


def _with_defaults(asset: dg.AssetsDefinition, digest: str) -> dg.AssetsDefinition:
    def complete(spec: dg.AssetSpec) -> dg.AssetSpec:
        group = "extensions" if spec.group_name in (None, "default") else spec.group_name
        return spec.replace_attributes(code_version=spec.code_version or digest, group_name=group)

    return asset.map_asset_specs(complete)
