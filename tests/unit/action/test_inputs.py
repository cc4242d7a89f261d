"""Tests how the action's inputs are declared and parsed."""

import re

import pytest
import yaml
from support import ROOT

from testcam.action import emulator
from testcam.action.inputs import RunInputs
from testcam.errors import InvalidOptionError
from testcam.options.table import OPTION_SPECS, to_flag_name

ACTION_PATHS = [ROOT / "action.yml", ROOT / "setup/action.yml", ROOT / "publish/action.yml"]


def test_the_inputs_are_the_options_and_none_is_interpolated_into_a_script():
    action = yaml.safe_load(ACTION_PATHS[0].read_text())
    variables = {
        name: value
        for step in action["runs"]["steps"]
        for name, value in step.get("env", {}).items()
    }
    for name in OPTION_SPECS.keys() - {"default_duration"}:
        assert (
            variables[f"TESTCAM_OPTION_{name.upper()}"]
            == f"${{{{ inputs.{to_flag_name(name)[2:]} }}}}"
        )
        assert action["inputs"][to_flag_name(name)[2:]]["description"].startswith(
            OPTION_SPECS[name].help
        )
    for path in ACTION_PATHS:
        for step in yaml.safe_load(path.read_text())["runs"]["steps"]:
            assert "${{" not in step.get("run", "")
            assert "inputs.token" not in str(step) or step["id"] == "publish"
            assert re.fullmatch(r".*@[0-9a-f]{40}", step.get("uses", "@" + "0" * 40))


@pytest.mark.parametrize(("value", "flag"), [("Yes", "--trim"), ("off", "--no-trim")])
def test_boolean_inputs_become_flags_and_their_variables_are_removed(monkeypatch, value, flag):
    for name, text in {
        "TRIM": value,
        "WATERMARK": "false",
        "CONFIG": " a.yml\n",
        "FPS": "",
    }.items():
        monkeypatch.setenv(f"TESTCAM_OPTION_{name}", text)
    assert RunInputs.pop_from_environment().flags == (flag, "--watermark=false", "--config=a.yml")
    assert RunInputs.pop_from_environment().flags == ()


@pytest.mark.parametrize(
    ("level", "image", "package"),
    [
        ("36", "", "android-36;default;x86_64"),
        ("36.0", "", "android-36;default;x86_64"),
        ("36.1", "google_apis", "android-36.1;google_apis;x86_64"),
        ("37", "", "android-37.0;default;x86_64"),
        ("android-37.0", "", "android-37.0;default;x86_64"),
        ("34-ext10", "", "android-34-ext10;default;x86_64"),
        ("", "system-images;android-CANARY;x;arm64-v8a", "android-CANARY;x;arm64-v8a"),
    ],
)
def test_the_level_and_image_resolve_to_an_sdk_package(level, image, package):
    assert emulator.resolve_system_image(level, image) == f"system-images;{package}"


@pytest.mark.parametrize(
    ("level", "image", "input_name"),
    [("latest", "", "api-level"), ("", "google_apis", "api-level"), ("35", "a;b", "system-image")],
)
def test_an_invalid_level_or_image_is_named_in_the_error(level, image, input_name):
    with pytest.raises(InvalidOptionError, match=f"^{input_name}"):
        emulator.resolve_system_image(level, image)
