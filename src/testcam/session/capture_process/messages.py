"""The messages between the recorder and the capture process."""

import pkgutil

import msgspec

from testcam.capture.source import Spec
from testcam.manifest import StopReason
from testcam.processes.channel import Message
from testcam.storage.journal import SensitiveText, TestEvent


class CaptureRequest(Message, frozen=True):
    #: The `CaptureResponse` repeats it.
    request_id: int


class OpenRequest(CaptureRequest, frozen=True):
    """Opens a source. It names the class of its `Spec`, so no registry of sources is needed."""

    spec_class_name: str
    encoded_spec: bytes

    @classmethod
    def from_spec(cls, request_id: int, spec: Spec) -> "OpenRequest":
        class_name = f"{type(spec).__module__}:{type(spec).__name__}"
        return cls(request_id, class_name, msgspec.msgpack.encode(spec))

    def decode_spec(self) -> Spec:
        spec: Spec = msgspec.msgpack.decode(
            self.encoded_spec, type=pkgutil.resolve_name(self.spec_class_name)
        )
        return spec


class SyncRequest(CaptureRequest, frozen=True):
    failed_worker_id: str | None


class SecretsRequest(CaptureRequest, frozen=True):
    values: frozenset[str]


class StopRequest(CaptureRequest, frozen=True):
    reason: StopReason


class RenderProgressMessage(Message, frozen=True):
    """The main video of a raw recording no longer needs the frames before `rendered_until_t`."""

    recording_name: str
    rendered_until_t: float


class WorkersMessage(Message, frozen=True):
    """The live workers. The windows of their processes and of their descendants are theirs."""

    worker_ids_by_pid: dict[int, str]


class CaptureResponse(Message, frozen=True):
    request_id: int
    error: str = ""


class EntryMessage(Message, frozen=True):
    """An entry from a source. Its text is not scrubbed yet."""

    entry: TestEvent | SensitiveText


class MarkLineMessage(Message, frozen=True):
    """A line in the format of `TESTCAM_MARKS`, from a runner that runs in the browser."""

    line: bytes


MessageToCapture = (
    OpenRequest
    | SyncRequest
    | SecretsRequest
    | StopRequest
    | RenderProgressMessage
    | WorkersMessage
)
MessageFromCapture = CaptureResponse | EntryMessage | MarkLineMessage
