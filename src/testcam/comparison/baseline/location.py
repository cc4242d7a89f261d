"""The baseline files that the action and a run share. The action imports this, so keep it light."""

from msgspec import Struct

from testcam.options.table import Options

INDEX_FILE = "index.json"
#: Marks a directory as a set of baselines that the action restored from the cache.
ORIGIN_FILE = "origin.json"


class BaselineOrigin(Struct, rename={"shards": "parts", "is_complete": "whole"}):
    branch: str
    #: The name of each shard's directory. Empty if the branch has not saved a baseline yet.
    shards: list[str]
    #: Whether `shards` together contain every test of the suite.
    is_complete: bool


def should_store_passes(options: Options) -> bool:
    """Return whether a run without failures has any output: itself, or a separate baseline."""
    return options.keep == "always" or bool(options.baseline_output)
