import os
from types import SimpleNamespace

from testcam.results.events.maven import MavenReportFinder

JAVA = ["/usr/bin/java", "-Dmaven.home=/m", "org.codehaus.plexus.classworlds.launcher.Launcher"]


def find_reports(directory, arguments, env=()):
    finder = MavenReportFinder()
    process = SimpleNamespace(cwd=lambda: directory, environ=lambda: dict(env))
    finder.inspect_process(process, arguments)
    return [os.path.relpath(name, directory) for name in finder.find_reports()]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_modules_are_found_in_any_directory(tmp_path):
    modules = ("../web", "\r\n deep/db/other.xml ", ".", "absent")
    declarations = "".join(f"<module>{name}</module>" for name in modules)
    write_file(tmp_path / "root/pom.xml", "\ufeff" + declarations)
    for pom in ("web/pom.xml", "root/deep/db/other.xml", "root/near/pom.xml", "apart/pom.xml"):
        write_file(tmp_path / pom, "<module>../root</module>")
    expected = [
        "root/deep/db/build/failsafe-reports/TEST-a.xml",
        "root/near/target/surefire-reports/TEST-a.xml",
        "web/target/surefire-reports/TEST-a.xml",
    ]
    others = ["apart/target/surefire-reports/TEST-a.xml", "web/target/surefire-reports/testng.xml"]
    for name in expected + others:
        write_file(tmp_path / name, "")
    assert find_reports(tmp_path, [*JAVA, "-fae", "-f", "root", "test"]) == expected
    assert find_reports(tmp_path, ["/opt/mvnd", "--file=root/pom.xml"]) == expected
    assert find_reports(tmp_path, [*JAVA, "-f", "root"], {"TESTCAM_IN_TEST": "1"}) == []
    assert find_reports(tmp_path, ["/usr/bin/java", "-f", "root"]) == []
    assert find_reports(tmp_path, [*JAVA, "-f"]) == []
