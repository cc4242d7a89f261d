"""Finds the JUnit reports of the Maven builds that the command runs, since Maven has no hook."""

import itertools
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

logger = logging.getLogger(__name__)

#: The main classes of Maven, of the older `mvnw`, and of the Maven daemon's client.
_MAIN_CLASSES = {
    "org.codehaus.plexus.classworlds.launcher.Launcher",
    "org.apache.maven.wrapper.MavenWrapperMain",
    "org.mvndaemon.mvnd.client.DefaultClient",
}
_MODULE_ELEMENT = re.compile(rb"<(?:module|subproject)>([^<>\0]{1,1000})</")
_MAX_POM_BYTES = 4 << 20
#: The build directory may have any name.
_REPORT_PATTERNS = ("*/surefire-reports/TEST-*.xml", "*/failsafe-reports/TEST-*.xml")


class MavenReportFinder:
    def __init__(self) -> None:
        #: Each is a POM or its directory.
        self._project_paths: set[Path] = set()

    def inspect_process(self, process: psutil.Process, arguments: list[str]) -> bool:
        """Record the project of `process` if it is Maven. Return False: once is enough."""
        is_maven = os.path.basename(arguments[0]) == "mvnd" or _MAIN_CLASSES.intersection(arguments)
        # A build that a test starts is part of that test.
        if is_maven and "TESTCAM_IN_TEST" not in process.environ():
            self._project_paths.add(Path(process.cwd(), _get_file_option(arguments)))
        return False

    def find_reports(self) -> list[str]:
        """Return the paths of all modules' reports, including those of earlier runs."""
        directories = {pom.parent for pom in _iter_poms(self._project_paths)}
        return sorted(
            str(path)
            for directory in directories
            for pattern in _REPORT_PATTERNS
            for path in directory.glob(pattern)
        )


def _get_file_option(arguments: list[str]) -> str:
    """Return the value of `-f` or `--file` in `arguments`, or ""."""
    words = (word for argument in arguments for word in argument.split("=", 1))
    values = (value for flag, value in itertools.pairwise(words) if flag in ("-f", "--file"))
    return next(values, "")


def _iter_poms(project_paths: set[Path]) -> Iterator[Path]:
    """Yield the POM of each of `project_paths` and, recursively, of their modules."""
    pending_paths = list(project_paths)
    visited: set[Path] = set()
    while pending_paths:
        path = Path(os.path.realpath(pending_paths.pop()))
        pom = path / "pom.xml" if os.path.isdir(path) else path
        if pom in visited or not os.path.isfile(pom):
            continue
        visited.add(pom)
        yield pom
        try:
            with pom.open("rb") as file:
                module_names = _MODULE_ELEMENT.findall(file.read(_MAX_POM_BYTES))
            pending_paths += [pom.parent / os.fsdecode(name.strip()) for name in module_names]
            # Maven 4 discovers the modules in subdirectories without a declaration.
            pending_paths += pom.parent.glob("*/pom.xml")
        except OSError as error:
            logger.debug("Cannot read the modules of %s: %s", pom, error)
