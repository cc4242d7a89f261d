"""Tracks the cursor, touch points, ripples and trails at each time of the video."""

import math
from collections import deque
from dataclasses import dataclass

from testcam.results.gestures import DRAG_THRESHOLD_PX
from testcam.storage.records import PointerEvent, ScrollEvent
from testcam.timeline.layers import (
    Cursor,
    Layer,
    Point,
    Ripple,
    ScrollIndicator,
    TouchPoint,
    Trail,
    compute_opacity,
)

#: A test moves the pointer instantly. The cursor is drawn travelling for this long before that.
CURSOR_TRAVEL_S = 0.35
_RIPPLE_S = 0.5
_TRAIL_FADE_S = 0.4
_MOTION_TRAIL_S = 0.1
_SCROLL_INDICATOR_S = 0.6
_CURSOR_TIMEOUT_S = 4.0
_MAX_TRAIL_POINTS = 120
#: More strokes or ripples than this cannot be distinguished.
_MAX_VISIBLE_MARKERS = 6


@dataclass
class _Stroke:
    finger_id: int
    points: list[Point]
    released_t: float = math.inf

    def add_point(self, point: Point) -> None:
        if math.dist(point, self.points[-1]) > DRAG_THRESHOLD_PX:
            self.points = [*self.points[-_MAX_TRAIL_POINTS:], point]


class PointerTracker:
    """Events are added up to `CURSOR_TRAVEL_S` ahead of the requested times, which only increase."""

    def __init__(self, has_motion_trail: bool) -> None:
        """With `has_motion_trail`, a moving cursor leaves a faint line."""
        self._motion_trail_s = _MOTION_TRAIL_S if has_motion_trail else 0
        self._pending: deque[tuple[float, PointerEvent | ScrollEvent]] = deque()
        self._mouse: tuple[float, Point] | None = None
        self._cursor_appeared_t = 0.0
        self._motion_trail: deque[tuple[float, Point]] = deque()
        self._strokes: deque[_Stroke] = deque(maxlen=_MAX_VISIBLE_MARKERS)
        self._ripples: deque[tuple[float, Point]] = deque(maxlen=_MAX_VISIBLE_MARKERS)
        self._scroll: tuple[float, float, ScrollEvent] | None = None

    def add_event(self, event_t: float, event: PointerEvent | ScrollEvent) -> None:
        self._pending.append((event_t, event))

    def reset_positions(self) -> None:
        """Discard all positions, because the frame size has changed."""
        self._mouse = self._scroll = None
        for markers in (self._motion_trail, self._strokes, self._ripples):
            markers.clear()

    def on_page_change(self, event_t: float) -> None:
        """Discard the ripples and trails up to `event_t`, so that none is drawn on the next page."""
        while self._pending and self._pending[0][0] <= event_t:
            self._apply_event(*self._pending.popleft())
        self._scroll = None
        self._strokes.clear()
        self._ripples.clear()

    def build_layers(self, video_t: float) -> list[Layer]:
        while self._pending and self._pending[0][0] <= video_t:
            self._apply_event(*self._pending.popleft())
        cursor = self._build_cursor(video_t)
        layers: list[Layer] = []
        for stroke in self._strokes:
            if cursor and cursor.is_pressed and stroke is self._find_active_stroke(0):
                stroke.add_point(cursor.position)
            if opacity := compute_opacity(
                video_t, 0, stroke.released_t + _TRAIL_FADE_S, _TRAIL_FADE_S
            ):
                if len(stroke.points) > 1:
                    layers.append(Trail(tuple(stroke.points), opacity, is_drag=True))
                if stroke.finger_id:
                    layers.append(TouchPoint(stroke.points[-1], opacity))
        for event_t, point in self._ripples:
            if video_t - event_t < _RIPPLE_S:
                layers.append(Ripple(point, round((video_t - event_t) / _RIPPLE_S, 2)))
        if self._scroll and (opacity := compute_opacity(video_t, *self._scroll[:2])):
            scroll = self._scroll[2]
            layers.append(ScrollIndicator((scroll.x, scroll.y), scroll.direction, opacity))
        if cursor:
            self._motion_trail.append((video_t, cursor.position))
            while video_t - self._motion_trail[0][0] > self._motion_trail_s:
                self._motion_trail.popleft()
            trail_points = tuple(dict.fromkeys(point for _, point in self._motion_trail))
            if len(trail_points) > 1 and not cursor.is_pressed:
                layers.append(Trail(trail_points, cursor.opacity, is_drag=False))
            layers.append(cursor)
        return layers

    def _find_active_stroke(self, finger_id: int) -> _Stroke | None:
        active = (s for s in self._strokes if s.finger_id == finger_id and s.released_t == math.inf)
        return next(active, None)

    def _apply_event(self, event_t: float, event: PointerEvent | ScrollEvent) -> None:
        point = event.x, event.y
        if _is_mouse_move(event):
            if not self._mouse:
                self._cursor_appeared_t = event_t
            self._mouse = event_t, point
        if isinstance(event, ScrollEvent):
            start_t = self._scroll[0] if self._scroll and self._scroll[1] > event_t else event_t
            self._scroll = start_t, event_t + _SCROLL_INDICATOR_S, event
            return
        if stroke := self._find_active_stroke(event.finger_id):
            if event.x >= 0:
                stroke.add_point(point)
            if event.phase != "move":
                stroke.released_t = event_t
        if event.phase == "down":
            self._strokes.append(_Stroke(event.finger_id, [point]))
            self._ripples.append((event_t, point))

    def _build_cursor(self, video_t: float) -> Cursor | None:
        if not self._mouse:
            return None
        last_event_t, (x, y) = self._mouse
        is_pressed = self._find_active_stroke(0) is not None
        opacity = compute_opacity(
            video_t,
            self._cursor_appeared_t,
            math.inf if is_pressed else last_event_t + _CURSOR_TIMEOUT_S,
        )
        arrival_t, target = next(
            (pair for pair in self._pending if _is_mouse_move(pair[1])), (0, None)
        )
        if target and video_t > (departure_t := max(last_event_t, arrival_t - CURSOR_TRAVEL_S)):
            progress = (video_t - departure_t) / (arrival_t - departure_t)
            if arrival_t - departure_t > _MOTION_TRAIL_S:
                progress = progress * progress * (3 - 2 * progress)
            x, y = round(x + (target.x - x) * progress), round(y + (target.y - y) * progress)
            opacity = max(opacity, compute_opacity(video_t, departure_t, math.inf))
        return Cursor((x, y), opacity, is_pressed) if opacity else None


def _is_mouse_move(event: PointerEvent | ScrollEvent) -> bool:
    return isinstance(event, ScrollEvent) or (not event.finger_id and event.x >= 0)
