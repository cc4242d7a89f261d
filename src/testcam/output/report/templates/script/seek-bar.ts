// Draws the seek bar under the video: its markers, and the current position.
import { getElement } from './dom';
import {
  getRecordingFragment,
  isTimed,
  type PlayableView,
  type RecordedAttempt,
  type View,
} from './model';
import type { Playback } from './playback';
import { formatTimecode } from './time';
import type { TimelineItemKind } from './types';

/** The width of the SVG's viewBox. */
const TRACK_WIDTH = 1000;
/** With this many attempts in a recording, their markers would merge, and are omitted. */
const MAX_ATTEMPT_MARKERS = 150;

/** Draws the markers of `view`. `attempts` is given only for a whole recording. */
export function drawMarkers(view: View, attempts: RecordedAttempt[] | undefined): void {
  let tickTimes = getStartTimes(view, 'step');
  let failureTimes = view.hasFailed && !view.isComparison ? [view.end] : [];
  if (attempts) {
    tickTimes = attempts.length < MAX_ATTEMPT_MARKERS ? attempts.map(({ start }) => start) : [];
    failureTimes = attempts.filter(({ hasFailed }) => hasFailed).map(({ end }) => end);
  }
  const markers = [
    { name: 'ticks', times: tickTimes, top: 16, height: 12 },
    { name: 'inputs', times: view.inputTimes ?? [], top: 32, height: 4 },
    { name: 'cuts', times: view.cutTimes ?? [], top: 8, height: 4 },
    { name: 'causes', times: getStartTimes(view, 'cause'), top: 15, height: 14 },
    { name: 'fails', times: failureTimes, top: 13, height: 18 },
  ];
  const legend = getElement('.legend', getElement('#player'));
  for (const { name, times, top, height } of markers) {
    const positions = [...new Set(times.map((time) => toTrackPosition(view, time)))];
    const path = positions.map((x) => `M${x} ${top}v${height}`).join('');
    getElement(`#${name}`).setAttribute('d', path);
    getElement(`.${name}`, legend).hidden = !times.length;
  }
  getElement('.ticks', legend).textContent = attempts ? 'start of a test' : 'step';
  getElement<HTMLInputElement>('#seek').max = String(view.end - view.start);
}

/** Updates every control that shows the position of `playback` in `view`. */
export function drawPosition({ time, isPlaying }: Playback, view: PlayableView): void {
  const clockText = `${formatTimecode(time, view)} / ${formatTimecode(view.end, view)}`;
  const slider = getElement<HTMLInputElement>('#seek');
  slider.value = String(time - view.start);
  slider.setAttribute('aria-valuetext', clockText);
  getElement('#played').setAttribute('d', `M0 22H${toTrackPosition(view, time)}`);
  getElement('#clock').textContent = clockText;
  getElement('#play').textContent = isPlaying ? 'Pause' : 'Play';
  const recordingLink = getElement<HTMLAnchorElement>('#recording-link');
  recordingLink.hidden = !view.recordingRange;
  if (view.recordingRange) {
    const [recordingIndex, , end] = view.recordingRange;
    recordingLink.href = getRecordingFragment(recordingIndex, view.hasClip ? end : time);
  }
}

function getStartTimes(view: View, kind: TimelineItemKind): number[] {
  const items = view.items.filter(isTimed).filter((item) => item.kind === kind);
  return items.map(({ startTime }) => startTime);
}

function toTrackPosition({ start, end }: View, time: number): number {
  if (end <= start) return TRACK_WIDTH;
  return Number((((time - start) / (end - start)) * TRACK_WIDTH).toFixed(1));
}
