import random

import pytest

from testcam.errors import InvalidOptionError
from testcam.geometry import Box
from testcam.options import values
from testcam.options.gather import collect_options
from testcam.options.table import OPTION_SPECS, Options


@pytest.fixture
def load_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load_options(text, encoding="utf-8", **flags):
        (tmp_path / "testcam.yaml").write_bytes(text.encode(encoding))
        return Options(**collect_options(flags))

    return load_options


def test_a_flag_overrides_a_variable_which_overrides_the_file(load_options, monkeypatch):
    monkeypatch.setenv("TESTCAM_FPS", "20")
    monkeypatch.setenv("TESTCAM_SPEED", "2")
    options = load_options("fps: 10\nspeed: 3\nname: file", speed=["4"])
    assert (options.name, options.fps, options.speed) == ("file", 20, 4)


@pytest.mark.parametrize("key", ["output-dir", "output_dir", "outputDir", "OUTPUT_DIR"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_in_any_case_and_files_in_any_encoding_are_read(load_options, key, encoding):
    assert load_options(f"\r\n# mine\r\n{key}: vidéos \r\n", encoding).output_dir == "vidéos"


def test_common_spellings_of_values_are_parsed(load_options):
    options = load_options(
        "max-duration: 1h30m\nmax-size: 500 MB\nresolution: 720P\ntrim: No\nscreen: 1920 X 1080\n"
        "format: [MP4, gif]\nmask:\n - 0, 0, 10, 10\n - 5,5,1,1\nwatermark: false\nname: 1.10\njunit:"
    )
    assert options == Options(
        max_duration=5400,
        max_size=500_000_000,
        resolution=720,
        trim=False,
        screen=(1920, 1080),
        format=("mp4", "gif"),
        mask=(Box(0, 0, 10, 10), Box(5, 5, 1, 1)),
        watermark=False,
        name="1.10",
    )


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (
            "fps: 5\noutptu-dir: x",
            "line 2: unknown option 'outptu-dir'. The nearest is 'output-dir'",
        ),
        ("\n\nmax-duration: 1:30", "line 3: max-duration: cannot use '1:30'"),
        ("max-size: 500", "a size of 1MB or more"),
        ("speed: 1,5", "cannot use '1,5'"),
        ("fps: 1\nFPS: 2", "line 2: FPS is set twice"),
        ("fps: [1, 2]", "takes one value"),
        ("mask: {x: 1}", "plain value"),
        ("fps=30", "line 1: expected `option: value`"),
        ("a: [", "cannot read"),
        pytest.param("[" * 30000, "cannot read", id="deep"),
        pytest.param("#" * 70000, "64 KiB", id="large"),
    ],
)
def test_an_invalid_file_is_rejected_with_the_line_number(load_options, text, expected_message):
    with pytest.raises(InvalidOptionError) as raised:
        load_options(text)
    assert expected_message in str(raised.value)


def test_property_parsers_return_a_usable_value_or_say_what_they_expected():
    rng = random.Random(3)
    parts = [
        "",
        "1",
        "0",
        "640",
        ".",
        ",",
        "x",
        "m",
        "s",
        "MB",
        "p",
        " ",
        "-",
        "e9",
        "nan",
        "٣",
        ":",
    ]
    for _ in range(3000):
        text = "".join(rng.choices(parts, k=rng.randrange(6)))
        for spec in OPTION_SPECS.values():
            try:
                assert (value := spec.parse_value(text)) == value
            except ValueError as error:
                assert str(error).startswith("expected ")


def test_property_a_duration_is_the_sum_of_its_units():
    rng = random.Random(4)
    for _ in range(200):
        hours, minutes, seconds = (rng.randrange(1, 60) for _ in range(3))
        assert (
            values.parse_duration(f"{hours}h {minutes}min {seconds} S")
            == hours * 3600 + minutes * 60 + seconds
        )
