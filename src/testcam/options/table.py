"""The single definition of every option, for flags, `testcam.yaml`, `TESTCAM_*` and the docs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from testcam.errors import InvalidOptionError
from testcam.geometry import Box
from testcam.options import values
from testcam.options.targets import PROVIDERS_BY_TARGET


class OptionSpec(NamedTuple):
    """How an option is parsed and documented."""

    parse_value: Callable[[str], Any]
    #: Empty for a boolean, whose flag takes no value.
    metavar: str
    help: str
    default_text: str = ""
    #: For a repeatable option, the pattern that separates several values in one string.
    separator: str = ""
    #: Whether the option affects rendering, so that `testcam render` accepts it.
    shapes_output: bool = False


def _define_option(default: Any, *spec_args: Any, **spec_kwargs: Any) -> Any:
    """Return a field of `Options` with `default`, and an `OptionSpec` in its metadata."""
    return field(default=default, metadata={"spec": OptionSpec(*spec_args, **spec_kwargs)})


def _define_boolean_option(default: bool, help: str, **spec_kwargs: Any) -> Any:
    return _define_option(
        default, values.parse_boolean, "", help, str(default).lower(), **spec_kwargs
    )


@dataclass(frozen=True)
class Options:
    output_dir: str = _define_option(
        "testcam-recordings",
        values.parse_text,
        "DIR",
        "Where each run creates its directory.",
        "testcam-recordings",
        shapes_output=True,
    )
    name: str = _define_option(
        "",
        values.parse_text,
        "TEXT",
        "The run's name.",
        "the job's or the program's name",
        shapes_output=True,
    )
    target: str = _define_option(
        "x11",
        values.make_choice_parser(*PROVIDERS_BY_TARGET),
        "|".join(PROVIDERS_BY_TARGET),
        "What kind of screen to record.",
        "x11",
    )
    device: tuple[str, ...] = _define_option(
        (),
        values.parse_text,
        "ID",
        "An Android serial, or a simulator's name or id.",
        "every one that is ready",
        separator=r"\n",
    )
    avd: str = _define_option(
        "", values.parse_text, "NAME", "Boot this Android virtual device, and stop it afterwards."
    )
    screen: tuple[int, int] = _define_option(
        (1280, 1024),
        values.parse_screen_size,
        "WxH",
        "The size of the private display.",
        "1280x1024",
    )
    display: str = _define_option(
        "",
        values.parse_display,
        ":N",
        "Record this X display instead of starting one.",
    )
    window: str = _define_option(
        "",
        values.parse_text,
        "TITLE|ID",
        "Record one window: its id, or part of its title.",
    )
    window_manager: bool = _define_boolean_option(
        False, "Run openbox and a D-Bus session bus on the display."
    )
    shared_screen: bool = _define_boolean_option(
        False, "Make one recording of all parallel test workers."
    )
    browser_hooks: bool = _define_boolean_option(
        True, "Watch browsers for their input, and record headless ones."
    )
    fps: float = _define_option(
        30.0,
        values.make_number_parser(1, 60, "fps"),
        "N",
        "The maximum frame rate. Frames are captured only on change.",
        "30",
        shapes_output=True,
    )
    trim: bool = _define_boolean_option(True, "Cut idle time.", shapes_output=True)
    speed: float = _define_option(
        1.0,
        values.make_number_parser(0.1, 32, "x"),
        "FACTOR",
        "Playback speed.",
        "1",
        shapes_output=True,
    )
    overlays: bool = _define_boolean_option(
        True, "Draw input, captions and labels.", shapes_output=True
    )
    watermark: str | bool = _define_option(
        True,
        values.parse_text_or_boolean,
        "TEXT",
        "The text beside the elapsed time.",
        "the commit",
        shapes_output=True,
    )
    mask: tuple[Box, ...] = _define_option(
        (),
        values.parse_mask,
        "X,Y,W,H",
        "Hide this rectangle of the screen.",
        separator=r"[;\n]|(?<=\d) +(?=\d)",
        shapes_output=True,
    )
    mask_selector: tuple[str, ...] = _define_option(
        (),
        values.parse_text,
        "CSS",
        "Hide matching elements in browsers, wherever they move.",
        separator=r"\n",
    )
    auto_mask: bool = _define_boolean_option(
        True, "Hide revealed passwords, card numbers, one-time codes and secrets in browsers."
    )
    causes: bool = _define_boolean_option(
        True, "Store page errors, failed requests and logged errors."
    )
    format: tuple[str, ...] = _define_option(
        ("mp4",),
        values.make_choice_parser("mp4", "webm", "gif"),
        "mp4|webm|gif",
        "The video's format.",
        "mp4",
        separator=r"[,;\s]",
        shapes_output=True,
    )
    resolution: int = _define_option(
        0,
        values.parse_resolution,
        "720p",
        "Scale down until the short side fits.",
        "original",
        shapes_output=True,
    )
    bitrate: float = _define_option(
        0.0,
        values.make_number_parser(0.05, 200, "m|mbps|mbit/s"),
        "MBITS",
        "The maximum bitrate, in Mbit/s.",
        "constant quality",
        shapes_output=True,
    )
    keep: str = _define_option(
        "always",
        values.make_choice_parser("always", "failures"),
        "always|failures",
        "Keep every run, or only one that failed or had a failed attempt.",
        "always",
    )
    max_duration: float = _define_option(
        6 * 3600.0,
        values.parse_duration,
        "TIME",
        "End the recording after this long. The command keeps running.",
        "6h for run, 10m for start",
    )
    default_duration: float = _define_option(
        10.0, values.parse_duration, "TIME", "The duration of `record` without SECONDS.", "10s"
    )
    max_size: int = _define_option(
        4 * 1024**3,
        values.parse_byte_size,
        "SIZE",
        "The most disk space that a run's raw recordings may use.",
        "4GiB",
    )
    junit: tuple[str, ...] = _define_option(
        (),
        values.parse_text,
        "GLOB",
        "Read results from these JUnit files.",
        separator=r"\n",
    )
    baseline: str = _define_option(
        "", values.parse_path, "DIR", "An earlier run to compare with.", shapes_output=True
    )
    keep_take: bool = _define_boolean_option(
        False, "Keep the raw recordings, for `testcam render`."
    )
    debug: bool = _define_boolean_option(
        False, "Keep a scrubbed log of testcam's processes and hooks."
    )
    #: Set only by the action, through a hidden flag of `testcam run`, so it has no `OptionSpec`.
    #: The directory for the run's baseline: None for the run directory, or "" to write none.
    baseline_output: str | None = None


#: By field name. The flag, the config key and the variable are derived from that name.
OPTION_SPECS: dict[str, OptionSpec] = {
    entry.name: entry.metadata["spec"] for entry in fields(Options) if "spec" in entry.metadata
}


def to_flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def to_variable_name(name: str) -> str:
    return "TESTCAM_" + name.upper()


def parse_option(name: str, texts: Sequence[str], origin: str) -> Any:
    """Parse `texts` as the value of the option `name`: a tuple if the option is repeatable.

    `origin` is the flag, variable or line that `texts` came from, and prefixes the error message.
    """
    spec = OPTION_SPECS[name]
    if spec.separator:
        parts = (part.strip() for text in texts for part in re.split(spec.separator, text))
        texts = [part for part in parts if part] or [""]
    elif len(texts) > 1:
        raise InvalidOptionError(f"{origin} takes one value, not a list")
    parsed_values = []
    for text in texts:
        try:
            parsed_values.append(spec.parse_value(text))
        except ValueError as error:
            raise InvalidOptionError(f"{origin}: cannot use {text[:80]!r}: {error}") from None
    return tuple(dict.fromkeys(parsed_values)) if spec.separator else parsed_values[0]


def validate_stored_options(options: Options) -> None:
    """Raise `InvalidOptionError` if `options`, read from a file, has an invalid encoder setting."""
    for name in ("fps", "speed", "bitrate", "resolution", "format"):
        if (value := getattr(options, name)) != getattr(Options, name):
            parse_option(
                name, value if isinstance(value, tuple) else [str(value)], to_flag_name(name)
            )
