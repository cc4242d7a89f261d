"""The messages between the capture process and an OCR worker. They never hold a secret's value."""

from msgspec import Struct

from testcam.geometry import Box
from testcam.processes.channel import Message


class Word(Struct, frozen=True, array_like=True):
    text: str
    #: In the pixels of the request's image.
    box: Box
    #: From 0 to 100.
    confidence: float


#: The words of each line of an image, in reading order.
RecognizedLines = tuple[tuple[Word, ...], ...]


class RecognizeRequest(Message, frozen=True):
    width: int
    height: int
    #: One byte for each pixel, row by row.
    gray_pixels: bytes


class RecognizeResponse(Message, frozen=True):
    lines: RecognizedLines = ()
    #: The CPU time that the worker has used since it started.
    total_cpu_s: float = 0.0
    #: Why the engine could not be loaded.
    error: str = ""
