import shutil
import subprocess
from pathlib import Path

import pytest
from support import FIXTURES, build_app_command

DEBIAN_REPOSITORY = Path("/usr/share/maven-repo")
PLUGINS = DEBIAN_REPOSITORY / "org/apache/maven/plugins"
STALE_REPORT = '<testsuite><testcase classname="Old" name="gone"><failure/></testcase></testsuite>'


@pytest.mark.skipif(
    not all(
        (PLUGINS / f"maven-{n}-plugin").exists() for n in ("surefire", "compiler", "resources")
    ),
    reason="Debian's Maven plugins are not installed",
)
def test_a_real_build_needs_no_option_and_its_old_reports_are_ignored(cli_runner):
    shutil.copytree(FIXTURES / "maven", cli_runner.directory / "java")
    subprocess.run("git init -q && git add java", shell=True, cwd=cli_runner.directory, check=True)
    cli_runner.write_file("java/apps/shop/target/surefire-reports/TEST-Old.xml", STALE_REPORT)
    run = cli_runner.run(
        ["mvn", "-o", f"-Dmaven.repo.local={DEBIAN_REPOSITORY}", "-f", "java", "test"]
    )
    assert run.returncode == 1
    assert sorted((c["title"], c["status"]) for c in run.chapters) == [
        ("shop.CartTest(true) › opens", "passed"),
        ("shop.CartTest(true) › pays", "failed"),
    ], run.stdout
    chapter = run.find_chapter("pays")
    assert chapter["headline"] == "Expected 13, got 12"
    location = chapter["location"]["file"], chapter["location"]["line"]
    assert location == ("java/apps/shop/src/test/java/shop/CartTest.java", 16)


def test_a_command_that_runs_no_maven_reads_no_reports(cli_runner):
    cli_runner.write_file("pom.xml", "<project/>")
    cli_runner.write_file("target/surefire-reports/TEST-Old.xml", STALE_REPORT)
    run = cli_runner.run(build_app_command("red", "$touch target/surefire-reports/TEST-Old.xml"))
    assert (run.returncode, run.chapters) == (0, [])
