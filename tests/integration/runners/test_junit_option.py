import os

from support import build_app_command

REPORT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="s" timestamp="2027-01-02T08:00:01.000Z" time="5">
  <testcase classname="c" name="one" time="2"/>
  <testcase classname="c" name="two" time="3"><failure message="boom">trace</failure></testcase>
</testsuite>"""


def test_a_run_reads_new_reports_and_warns_about_the_others(cli_runner):
    cli_runner.write_file("old/stale.xml", REPORT)
    os.utime(cli_runner.directory / "old/stale.xml", (0, 0))
    cli_runner.write_file(
        "template", REPORT.replace('"2"', '"0.5"').replace('"3"', '"0.7"').replace('"5"', '"1.2"')
    )
    write_reports = "$sed s/2027-01-02T08:00:01.000Z/$(cat start_time)/ template > a.xml; echo '<test' > b.xml; truncate -s 65M c.xml"
    command = build_app_command(
        "green", "$date -u +%FT%T.%3NZ > start_time", "0.5", "red", "1", write_reports
    )
    run = cli_runner.run(command, "--junit", "*.xml", "--junit", "old/*.xml")
    assert [(c["title"], c["status"], c["estimated"]) for c in run.chapters] == [
        ("c › one", "passed", True),
        ("c › two", "failed", True),
    ]
    assert run.open_video(run.find_chapter("two")["clip"]).get_color_names(100, 200)[-1] == "red"
    assert all(
        phrase in run.stderr
        for phrase in ("b.xml was ignored", "c.xml was ignored: it is over", "before this run")
    )
