"""Loads the scripts that run in pages. scripts/build-javascript builds them from page/."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from testcam.injected.secret_patterns import LABEL_PATTERN, SecretPattern, compute_hash
from testcam.options.table import Options

ISOLATED_WORLD_NAME, BINDING_NAME = "testcam", "testcamReport"


@cache
def read_page_bundle(file_name: str) -> str:
    return (files("testcam.injected") / "page" / "dist" / file_name).read_text("utf-8")


def build_observer_script(options: Options, patterns: Iterable[SecretPattern]) -> str:
    """Return the observer, configured with `options` and the hashes of `patterns`.

    Running it again in the same page changes only the settings.
    """
    hashes = set(map(compute_hash, patterns)) if options.auto_mask else set()
    settings = {
        "autoMask": options.auto_mask,
        "selectors": options.mask_selector,
        "secrets": sorted(hashes),
        "labelPattern": LABEL_PATTERN,
    }
    settings_json = json.dumps(settings, separators=(",", ":"))
    return f"{read_page_bundle('observer.js')}testcam.applySettings({settings_json});"
