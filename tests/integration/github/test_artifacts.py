import io
import shutil
import zipfile

import pytest
from github_double import REPOSITORY

from testcam import manifest
from testcam.errors import Fault
from testcam.github import api, artifacts, bundle
from testcam.github.comment_state import decode_state
from testcam.github.publish import PublishSettings, publish_runs


def upload_run(github, run_directory, tmp_path, step_id, attempt=1, tamper=None):
    """Upload the run in `run_directory` as the action does, and return the id of the report's artifact.

    `tamper` takes the path and content of each bundled file, and returns new content.
    """
    (parent_directory := tmp_path / f"{step_id}{attempt}").mkdir()
    job_bundle = bundle.create_bundle(
        [run_directory], parent_directory, bundle.JobStep(step_id, step_id, attempt)
    )
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in {*job_bundle.directory.rglob("*.*")} - {
            job_bundle.report.bundled_path,
            job_bundle.video.bundled_path,
        }:
            content = tamper(path, path.read_bytes()) if tamper else path.read_bytes()
            archive.writestr(str(path.relative_to(job_bundle.directory)), content)
        archive.writestr("../../escaped.webp", "x")
    github.add_artifact(job_bundle.directory.name, data.getvalue())
    github.add_artifact(job_bundle.video.path.name, job_bundle.video.path.read_bytes())
    return github.add_artifact(job_bundle.report.path.name, job_bundle.report.path.read_bytes())


def test_shards_are_merged_from_untrusted_artifacts(
    github, make_context, run_directories, job_summary, tmp_path, capfd
):
    (secret := tmp_path / "secret.webp").write_bytes(b"RIFF....WEBP secret")

    def replace_preview_path(path, content):
        return (
            content.replace(b"clips/test_pay.webp", str(secret).encode())
            if path.suffix == ".json"
            else content
        )

    for index in range(120):
        github.add_artifact(f"other-{index}", b"")
    upload_run(github, run_directories["failed"], tmp_path, "one")
    upload_run(github, run_directories["passed"], tmp_path, "one", attempt=2)
    report_id = upload_run(
        github, run_directories["failed"], tmp_path, "two", tamper=replace_preview_path
    )
    upload_run(
        github,
        run_directories["failed"],
        tmp_path,
        "bomb",
        tamper=lambda path, content: content + b" " * 70_000_000 * (path.name == bundle.INDEX_FILE),
    )
    github.add_artifact("testcam-broken", b"not a zip")
    (downloads := tmp_path / "a" / "b").mkdir(parents=True)
    downloaded_runs = artifacts.download_runs(
        api.GitHubClient("bot-token", github.url, REPOSITORY), make_context(), downloads
    )
    publish_runs(downloaded_runs, make_context(), PublishSettings("bot-token", git_previews=True))
    assert sorted((run.name, run.status) for run in decode_state(github.comment_body)) == [
        ("run (one)", "passed"),
        ("run (two)", "failed"),
    ]
    assert (
        f"actions/runs/500/artifacts/{report_id}#f=0&r=0" in github.comment_body
        and "at aaaaaaa" in github.comment_body
    )
    assert secret.read_bytes() not in github.objects.values() and not list(
        tmp_path.rglob("escaped*")
    )
    assert capfd.readouterr().err.count("was left out") == 2


@pytest.mark.parametrize("name", [".hidden", "e2e 12:30", "v1.2", "録画"])
def test_a_run_directory_with_any_name_can_be_uploaded_and_downloaded(
    github, make_context, run_directories, tmp_path, name
):
    upload_run(github, shutil.copytree(run_directories["failed"], tmp_path / name), tmp_path, "one")
    client = api.GitHubClient("bot-token", github.url, REPOSITORY)
    (run,) = artifacts.download_runs(client, make_context(), tmp_path)
    assert run.summary.verdict == "Failed"


def test_a_denied_artifact_list_names_the_missing_permission(github, make_context, tmp_path):
    github.inject_fault("artifacts", 403)
    with pytest.raises(Fault, match="actions: read"):
        artifacts.download_runs(
            api.GitHubClient("bot-token", github.url, REPOSITORY), make_context(), tmp_path
        )


def test_a_passing_runs_video_is_downloaded_from_its_standalone_artifact(
    github, make_context, run_directories, job_summary, tmp_path
):
    upload_run(github, run_directories["passed"], tmp_path, "one")
    client = api.GitHubClient("bot-token", github.url, REPOSITORY)
    downloaded_runs = artifacts.download_runs(client, make_context(), tmp_path, include_videos=True)
    publish_runs(downloaded_runs, make_context(), PublishSettings("bot-token", "user-token"))
    video = (
        run_directories["passed"]
        / manifest.load_manifest(run_directories["passed"]).recordings[0].video
    )
    assert github.attachments == [video.read_bytes()]


@pytest.mark.parametrize("path_template", ["{}", "{0}/{0}"], ids=["beside", "in directories"])
def test_a_downloaded_run_is_bundled_again_with_its_standalone_files(
    github, run_directories, tmp_path, path_template
):
    upload_run(github, run_directories["failed"], tmp_path, "one")
    (bundle_name, zipped), *files = [
        (artifact["name"], github.objects[str(artifact["id"])]) for artifact in github.artifacts
    ]
    zipfile.ZipFile(io.BytesIO(zipped)).extractall(tmp_path / "download" / bundle_name)
    for name, data in files:
        (path := tmp_path / "download" / path_template.format(name)).parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    (run_directory,) = (tmp_path / "download" / bundle_name).glob("*/")
    new_bundle = bundle.create_bundle([run_directory], tmp_path, bundle.JobStep("two", "", 1))
    assert [new_bundle.video.path.read_bytes(), new_bundle.report.path.read_bytes()] == [
        data for _, data in files
    ]
