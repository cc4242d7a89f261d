"""Checks the docs against the code."""

import re

import yaml
from support import ROOT

from testcam.options.table import OPTION_SPECS, to_flag_name

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]


def read_page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_option_table_matches_the_code():
    rows = re.findall(
        r"^\| `(--[\w-]+).*` \| (.*) \| (.*?)( Repeatable\.)? \|$",
        read_page("cli.md"),
        re.MULTILINE,
    )
    assert [row[:3] for row in rows] == [
        (to_flag_name(name), spec.default_text, spec.help) for name, spec in OPTION_SPECS.items()
    ]


def test_every_warning_code_is_documented():
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    codes = set(
        re.findall(
            r'(?:\.add_warning|\.warn|\.warn_once_per_code|RunWarning)\(\s*"([a-z-]+)"', source
        )
    )
    assert (
        len(codes) > 15
        and [code for code in codes if f"`{code}`" not in read_page("troubleshooting.md")] == []
    )


def test_every_input_and_output_of_the_action_is_listed():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    action_names = (
        {*action["inputs"], *action["outputs"]}
        - {to_flag_name(name)[2:] for name in OPTION_SPECS}
        - {"config"}
    )
    assert [name for name in action_names if f"`{name}`" not in read_page("action.md")] == []


def test_relative_links_point_to_existing_files():
    links = [
        (path, link)
        for path in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", path.read_text())
    ]
    assert links and [link for path, link in links if not (path.parent / link).exists()] == []
