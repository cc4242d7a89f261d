"""Tracks the key badges and the "skipped" label at each time of the video."""

from collections import deque
from dataclasses import dataclass

from testcam import formatting
from testcam.storage.records import KeyEvent, TypingEvent
from testcam.timeline.cut import Resume
from testcam.timeline.entries import CaptureGap
from testcam.timeline.layers import KeyBadges, Label, Layer, compute_opacity

MIN_LABELED_SKIP_S = 2.0
TYPING_LABEL = "typing…"
_BADGE_S = 1.0
_LABEL_S = 1.2
_MAX_BADGES = 4


@dataclass
class _TimedText:
    text: str
    start_t: float
    end_t: float
    count: int = 1
    is_capture_gap: bool = False


class LabelTracker:
    """`gap_rate` is the video time that one second of a capture gap takes."""

    def __init__(self, gap_rate: float) -> None:
        self._gap_rate = gap_rate
        self._badges: deque[_TimedText] = deque(maxlen=_MAX_BADGES)
        self._label: _TimedText | None = None

    def add_entry(
        self, video_t: float, entry: KeyEvent | TypingEvent | Resume | CaptureGap
    ) -> None:
        if isinstance(entry, CaptureGap):
            gap_s = entry.end_t - entry.t
            end_t = video_t + max(_LABEL_S, gap_s * self._gap_rate)
            self._label = _TimedText(
                f"{formatting.format_duration(gap_s)} not captured",
                video_t,
                end_t,
                is_capture_gap=True,
            )
        elif isinstance(entry, Resume):
            if entry.has_capture_gap and self._label and self._label.is_capture_gap:
                self._label.end_t = video_t + _LABEL_S
            elif entry.skipped_s >= MIN_LABELED_SKIP_S:
                self._label = _TimedText(
                    f"{formatting.format_duration(entry.skipped_s)} skipped",
                    video_t,
                    video_t + _LABEL_S,
                )
        else:
            text = entry.label if isinstance(entry, KeyEvent) else TYPING_LABEL
            if self._badges and (last := self._badges[-1]).text == text and last.end_t > video_t:
                last.end_t = video_t + _BADGE_S
                last.count += isinstance(entry, KeyEvent)
            else:
                self._badges.append(_TimedText(text, video_t, video_t + _BADGE_S))

    def build_layers(self, video_t: float) -> list[Layer]:
        layers: list[Layer] = []
        badges = tuple(
            (badge.text if badge.count == 1 else f"{badge.text} ×{badge.count}", opacity)
            for badge in self._badges
            if (opacity := compute_opacity(video_t, badge.start_t, badge.end_t))
        )
        if badges:
            layers.append(KeyBadges(badges))
        if self._label and (
            opacity := compute_opacity(video_t, self._label.start_t, self._label.end_t)
        ):
            layers.append(Label(self._label.text, self._label.is_capture_gap, opacity))
        return layers
