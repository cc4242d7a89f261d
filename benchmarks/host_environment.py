"""Keeps the host's environment variables from changing what a benchmark measures."""

import os

from testcam.scrub.variables import iter_variable_secrets


def remove_secret_variables():
    """Remove each variable that holds a secret from `os.environ`, since any secret enables OCR."""
    for name, value in list(os.environ.items()):
        if any(iter_variable_secrets(name, value)):
            del os.environ[name]
