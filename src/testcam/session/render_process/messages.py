"""The messages between the recorder and the render process."""

from testcam.processes.channel import Message


class FinishRequest(Message, frozen=True):
    """The run has ended."""

    #: The values that OCR covers in a simulator's video.
    secrets: frozenset[str]


class RenderCheckpoint(Message, frozen=True):
    """The main video of `recording_name` no longer needs its raw recording before `source_t`."""

    recording_name: str
    source_t: float


class RenderProgress(Message, frozen=True):
    fraction: float


class RenderFinished(Message, frozen=True):
    pass


RendererMessage = RenderCheckpoint | RenderProgress | RenderFinished
