"""The MCP server. Each tool's name, parameters and docstring are sent to the agent."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from testcam.errors import Fault
from testcam.mcp import images
from testcam.options.gather import collect_options
from testcam.options.targets import PROVIDERS_BY_TARGET
from testcam.session.background import client, registry
from testcam.session.background.client import Result
from testcam.session.send_mark import request_sync, send_mark
from testcam.storage.directories import RunDirectory
from testcam.version import __version__

_MAX_CONTACT_SHEETS = 4

ToolContent = list[str | Image]
TargetName = Annotated[str, Field(json_schema_extra={"enum": [*PROVIDERS_BY_TARGET]})]

server = MCPServer(
    "testcam",
    version=__version__,
    instructions="Record a GUI: start, run the app with the returned env, mark each step, then stop.",
)
tool = server.tool(structured_output=False)
#: The sessions that this server started, and stops when it exits.
_own_session_ids: set[str] = set()


def _describe_active_sessions() -> str:
    labels = [
        f"{session.id} ({'recording' if session.is_recording() else 'ended'})"
        for session in registry.list_sessions()
    ]
    if not labels:
        return "No recording is active."
    return f"Active recordings, to be ended with stop: {', '.join(labels)}"


@contextlib.contextmanager
def _build_reply() -> Iterator[ToolContent]:
    """Yield a list for a tool's reply, and convert a `Fault` to a `ToolError`.

    Both end with the active sessions, so that the agent remembers to stop them.
    """
    reply: ToolContent = []
    try:
        yield reply
    except Fault as fault:
        raise ToolError(f"{fault} [{fault.code}]\n{_describe_active_sessions()}") from None
    reply.append(_describe_active_sessions())


def _parse_tool_options(**arguments: object) -> dict[str, object]:
    """Parse the `arguments` that are not None as flags, and merge in the other option sources."""
    return collect_options(
        {name: [str(value)] for name, value in arguments.items() if value is not None}
    )


def _describe_result(result: Result) -> ToolContent:
    """Return the summary of `result` as JSON, and a contact sheet for each of its videos."""
    recordings = result.manifest.recordings if result.manifest else []
    sheets = (
        images.render_contact_sheet(result.folder / recording.mp4_path)
        for recording in recordings[:_MAX_CONTACT_SHEETS]
    )
    return [
        json.dumps(result.build_summary()),
        *(Image(data=sheet, format="png") for sheet in sheets),
    ]


@tool
def start(
    name: str | None = None,
    target: TargetName | None = None,
    display: str | None = None,
    device: str | None = None,
    screen: str | None = None,
    window: str | None = None,
    max_duration: str | None = None,
    trim: bool | None = None,
) -> ToolContent:
    """Start recording. With no display or device, this makes a private X display: run programs
    with the returned `env` to draw on it. `screen` is like 1280x720, `max_duration` like 10m."""
    with _build_reply() as reply:
        options = _parse_tool_options(
            name=name,
            target=target,
            display=display,
            device=device,
            screen=screen,
            window=window,
            max_duration=max_duration,
            trim=trim,
        )
        session = client.start_session(options)
        _own_session_ids.add(session.id)
        reply.append(
            json.dumps(registry.describe_session(session) | {"hint": "Call stop to get the video."})
        )
    return reply


@tool
def stop(id: str | None = None, discard: bool = False) -> ToolContent:
    """Stop a recording. Returns the video's path and a contact sheet of its frames."""
    with _build_reply() as reply:
        reply += _describe_result(
            client.stop_session(registry.select_session(id), should_discard=discard)
        )
    return reply


@tool
def record(
    seconds: float | None = None,
    target: TargetName | None = None,
    display: str | None = None,
    device: str | None = None,
) -> ToolContent:
    """Record a display or a device for some seconds (10 by default), and return the result."""
    with _build_reply() as reply:
        options = _parse_tool_options(
            target=target, display=display, device=device, default_duration=seconds
        )
        result, warning = client.record_for_duration(None, options)
        reply += [*_describe_result(result), *filter(None, [warning])]
    return reply


@tool
def mark(
    title: str,
    status: Literal["passed", "failed", "skipped"] | None = None,
    message: str = "",
    id: str | None = None,
    step: bool = False,
) -> ToolContent:
    """Start a chapter. With the current chapter's title and a status, end it; a failure gets a clip.
    With `step`, add a step to the current chapter instead."""
    with _build_reply() as reply:
        send_mark(title, status, message, registry.select_session(id).id, step)
        reply.append("Marked.")
    return reply


@tool
def status() -> ToolContent:
    """List the recordings that have not been stopped."""
    with _build_reply() as reply:
        reply.append(
            json.dumps([registry.describe_session(session) for session in registry.list_sessions()])
        )
    return reply


@tool
def screenshot(id: str | None = None) -> ToolContent:
    """Show the screen of an active recording as it is now, with its masks."""
    with _build_reply() as reply:
        session = registry.select_session(id)
        if not session.is_recording():
            raise Fault("not-recording", "that recording has ended")
        request_sync(session.env["TESTCAM_CONTROL"], failed_worker_id="")
        for raw_recording in RunDirectory(Path(session.folder)).list_raw_recordings():
            if png := images.render_screenshot(raw_recording):
                reply.append(Image(data=png, format="png"))
        if not reply:
            reply.append("No frame has been captured yet.")
    return reply


def _stop_own_sessions() -> None:
    sessions = [session for session in registry.list_sessions() if session.id in _own_session_ids]
    # Signal all of them first: each then finishes even if this process is killed while it waits.
    for session in filter(registry.Session.is_recording, sessions):
        os.kill(session.pid, signal.SIGTERM)
    for session in sessions:
        print(f"testcam: finished {client.stop_session(session).folder}", file=sys.stderr)


def run_server() -> None:
    """Serve on stdio until it closes or a signal arrives, then stop this server's sessions."""

    def stop_and_exit(*_: object) -> None:
        _stop_own_sessions()
        os._exit(0)

    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, stop_and_exit)
    try:
        server.run()
    finally:
        _stop_own_sessions()
