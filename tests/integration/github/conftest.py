import pytest
from github_double import HEAD_COMMIT, REPOSITORY, make_pull_request_event
from recording_builder import RecordingBuilder

from testcam import manifest
from testcam.github.context import WorkflowContext
from testcam.github.publish import PublishSettings, publish_runs
from testcam.github.run_summary import ArtifactLinks, RunToPublish, summarize_manifest

MALICIOUS_TITLE = (
    "``` @everyone #1 <img src=x> [a](http://evil) | <!-- /testcam -->\n::set-output name=x::y"
)
LINKS = ArtifactLinks("https://gh/report", "https://gh/video", "https://gh/zip", "2027-04-02")


@pytest.fixture(scope="session")
def run_directories(tmp_path_factory):
    """Three rendered runs of one test each, by name."""

    def render_run(title, status):
        builder = RecordingBuilder(tmp_path_factory.mktemp("run"))
        builder.add_mark("start", title).add_frame("red").advance_time(1)
        builder.add_mark("end", title, status, f"Error: {title}")
        return builder.render_run(int(status == "failed")).directory

    return {
        "failed": render_run("test_pay", "failed"),
        "passed": render_run("test_pay", "passed"),
        "malicious": render_run(MALICIOUS_TITLE, "failed"),
    }


@pytest.fixture
def job_summary(tmp_path, monkeypatch):
    """Simulate GitHub Actions, and return the path of the job summary."""
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    return tmp_path / "summary"


@pytest.fixture
def make_context(github):
    def make_context(event_name="pull_request", event=None, commit=HEAD_COMMIT):
        event = make_pull_request_event() if event is None else event
        return WorkflowContext(
            REPOSITORY, "https://gh", github.url, event_name, event, 500, 1, "CI", commit
        )

    return make_context


@pytest.fixture
def publish_run(make_context, run_directories, job_summary):
    """A function that publishes one of `run_directories`. `settings` go to `PublishSettings`."""

    def publish_run(
        run_name="failed", key="e2e", order=(500, 1), context=None, token="bot-token", **settings
    ):
        directory = run_directories[run_name]
        summary = summarize_manifest(manifest.load_manifest(directory), key, key, LINKS)
        summary.run_order = order
        runs = [RunToPublish(summary, directory)]
        return publish_runs(runs, context or make_context(), PublishSettings(token, **settings))

    return publish_run
