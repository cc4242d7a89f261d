"""The inputs of each step, parsed from the environment variables that `action.yml` sets.

`pop_from_environment` also removes the variables, so that child processes do not inherit them.
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from testcam.errors import InvalidOptionError
from testcam.options import values
from testcam.options.table import OPTION_SPECS, to_flag_name

T = TypeVar("T")

INPUT_PREFIX = "TESTCAM_INPUT_"
OPTION_PREFIX = "TESTCAM_OPTION_"
_MAX_MATRIX_LABEL_LENGTH = 80


class _InputVariables:
    """Pops the variables that start with `prefix`, and indexes them by kebab-case input name."""

    def __init__(self, prefix: str) -> None:
        names = [name for name in os.environ if name.startswith(prefix)]
        self.values = {
            name.removeprefix(prefix).lower().replace("_", "-"): os.environ.pop(name).strip()
            for name in names
        }

    def get_text(self, name: str) -> str:
        return self.values.get(name, "")

    def parse_value(self, name: str, parser: Callable[[str], T], default: T) -> T:
        """Parse the input `name` with `parser`, or return `default` if it is empty."""
        text = self.get_text(name)
        try:
            return parser(text) if text else default
        except ValueError as error:
            raise InvalidOptionError(f"{name}: cannot use {text[:80]!r}: {error}") from None


@dataclass(frozen=True)
class RunInputs:
    #: Private to one use of the action. Its steps pass files to each other in it.
    step_directory: Path
    script: str
    image: str
    api_level: str
    system_image: str
    #: The flags for `testcam run`, except `--baseline`.
    flags: tuple[str, ...]
    #: The run directory that the `baseline` input names. Empty if that is `auto` or a boolean.
    baseline: str

    @classmethod
    def pop_from_environment(cls) -> "RunInputs":
        inputs, options = _InputVariables(INPUT_PREFIX), _InputVariables(OPTION_PREFIX)
        baseline = _parse_baseline_input(options.values.pop("baseline", ""))
        return cls(
            step_directory=Path(inputs.get_text("step-directory")),
            script=inputs.get_text("run"),
            image=inputs.get_text("image"),
            api_level=inputs.get_text("api-level"),
            system_image=inputs.get_text("system-image"),
            flags=tuple(
                _format_flag(name, options) for name, text in options.values.items() if text
            ),
            baseline=baseline if isinstance(baseline, str) else "",
        )


def _parse_baseline_input(text: str) -> str | bool:
    """Return True to use the cache, False for no baseline, or else `text` as a directory's path."""
    if text.lower() in ("", "auto"):
        return True
    try:
        return values.parse_boolean(text)
    except ValueError:
        return text


def _format_flag(input_name: str, options: _InputVariables) -> str:
    """Convert an input to `--name=value`, or to `--name` or `--no-name` if it is a boolean."""
    name = input_name.replace("-", "_")
    if name in OPTION_SPECS and OPTION_SPECS[name].parse_value is values.parse_boolean:
        is_enabled = options.parse_value(input_name, values.parse_boolean, True)
        return to_flag_name(name if is_enabled else f"no_{name}")
    return f"{to_flag_name(name)}={options.get_text(input_name)}"


@dataclass(frozen=True)
class BaselineInputs:
    step_directory: Path
    #: Whether the baseline is saved to and restored from GitHub's cache.
    is_cached: bool
    #: These five determine the job's cache key.
    name: str
    script: str
    working_directory: str
    matrix: object
    job_count: int
    #: The key of the cache entry that was restored first.
    matched_key: str

    @classmethod
    def pop_from_environment(cls) -> "BaselineInputs":
        inputs = _InputVariables(INPUT_PREFIX)
        return cls(
            step_directory=Path(inputs.get_text("step-directory")),
            is_cached=_parse_baseline_input(inputs.get_text("baseline")) is True,
            name=inputs.get_text("name"),
            script=inputs.get_text("run"),
            working_directory=inputs.get_text("working-directory"),
            matrix=inputs.parse_value("matrix", json.loads, None),
            job_count=inputs.parse_value("job-count", int, 0),
            matched_key=inputs.get_text("matched-key"),
        )


@dataclass(frozen=True)
class PrepareUploadInputs:
    step_directory: Path
    #: The `path` input of the publish action. The main action's run is found in `step_directory`.
    run_paths: tuple[Path, ...]
    name: str
    #: The job's matrix as JSON, and its values as a label for people.
    matrix: str
    matrix_label: str
    #: The script's exit code. None if there was no script, or if its step was killed.
    exit_code: int | None
    is_cancelled: bool

    @classmethod
    def pop_from_environment(cls) -> "PrepareUploadInputs":
        inputs = _InputVariables(INPUT_PREFIX)
        paths = (line.strip() for line in inputs.get_text("path").splitlines())
        matrix_values = _flatten_values(inputs.parse_value("matrix", json.loads, None))
        return cls(
            step_directory=Path(inputs.get_text("step-directory")),
            run_paths=tuple(Path(path) for path in paths if path),
            name=inputs.get_text("name"),
            matrix=inputs.get_text("matrix"),
            matrix_label=", ".join(matrix_values)[:_MAX_MATRIX_LABEL_LENGTH],
            exit_code=inputs.parse_value("exit-code", int, None),
            is_cancelled=inputs.get_text("outcome") == "cancelled",
        )


def _flatten_values(value: object) -> list[str]:
    """List the scalars in the JSON `value` as strings, except nulls."""
    if isinstance(value, dict):
        value = [*value.values()]
    if isinstance(value, list):
        return [scalar for item in value for scalar in _flatten_values(item)]
    return [] if value is None else [str(value)]


@dataclass(frozen=True)
class PublishInputs:
    token: str = field(repr=False)
    attachment_token: str = field(repr=False)
    comment_policy: str
    destination: str
    git_previews: bool
    #: 0 selects the repository's setting.
    retention_days: int
    #: The bundle that this job created, or None to merge the workflow run's artifacts.
    bundle_directory: Path | None
    #: The URLs of this job's artifacts. Each is empty if its upload failed.
    report_url: str
    video_url: str
    bundle_url: str

    @classmethod
    def pop_from_environment(cls) -> "PublishInputs":
        inputs = _InputVariables(INPUT_PREFIX)
        parse_policy = values.make_choice_parser("always", "failures", "never")
        parse_destination = values.make_choice_parser("comment", "description")
        retention_days = inputs.get_text("retention-days")
        return cls(
            token=os.environ.pop("TESTCAM_TOKEN", ""),
            attachment_token=os.environ.pop("TESTCAM_ATTACHMENT_TOKEN", ""),
            comment_policy=inputs.parse_value("comment", parse_policy, "always"),
            destination=inputs.parse_value("to", parse_destination, "comment"),
            git_previews=inputs.parse_value("git-previews", values.parse_boolean, False),
            # upload-artifact has already reported a value that is not a number.
            retention_days=int(retention_days) if retention_days.isdecimal() else 0,
            bundle_directory=inputs.parse_value("bundle", Path, None),
            report_url=inputs.get_text("report-url"),
            video_url=inputs.get_text("video-url"),
            bundle_url=inputs.get_text("bundle-url"),
        )
