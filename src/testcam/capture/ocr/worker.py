"""The OCR worker process. It receives images of text regions and returns their words."""

import os
import sys
import time

from testcam import log
from testcam.capture.ocr.messages import RecognizeRequest, RecognizeResponse
from testcam.processes.channel import MessageChannel, open_parent_channel
from testcam.processes.priority import MAX_NICENESS, set_idle_scheduler, set_session_niceness


def main(is_idle: bool) -> None:
    """Serves requests until the channel closes, at idle priority if `is_idle`."""
    log.configure_helper_process()
    if is_idle:
        # macOS has only the first of these.
        os.nice(MAX_NICENESS)
        set_idle_scheduler()
        set_session_niceness(MAX_NICENESS)
    channel: MessageChannel[RecognizeRequest] = open_parent_channel(RecognizeRequest)
    os.environ["OMP_THREAD_LIMIT"] = "1"
    try:
        # Imported here, so that loading also runs at idle priority and its error is reported.
        import numpy as np

        from testcam.capture.ocr.engine import TesseractEngine

        engine = TesseractEngine()
    except (ImportError, OSError, RuntimeError) as error:
        channel.send(RecognizeResponse(error=f"{type(error).__name__}: {error}"))
        return
    channel.send(RecognizeResponse())
    for request in channel:
        pixels = np.frombuffer(request.gray_pixels, np.uint8).reshape(request.height, request.width)
        channel.send(RecognizeResponse(engine.read_text(pixels), time.process_time()))


if __name__ == "__main__":
    main(is_idle=sys.argv[1] == "idle")
