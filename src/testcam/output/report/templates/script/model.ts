// Decodes the embedded data into the objects that the other modules read.
import { getElement } from './dom';
import { roundToMillisecond } from './time';
import type { ReportData, TimelineItemKind, VideoData, ViewData } from './types';

export interface Video extends VideoData {
  frameTimes: number[];
  lastFrameTime: number;
  /** The `<video>` that plays without the script. It holds the source and the poster. */
  fallbackElement: HTMLVideoElement;
}

/** A step, a heading or a cause. A time is null where its video does not include the item. */
export interface TimelineItem {
  kind: TimelineItemKind;
  text: string;
  /** In the view's video: when the item starts, and the frame that represents it. */
  startTime: number | null;
  frameTime: number | null;
  /** The frame that represents it in the whole recording. */
  recordingTime: number | null;
}

export interface TimedItem extends TimelineItem {
  startTime: number;
  frameTime: number;
}

/** The content of one tab: an attempt, a comparison or a whole recording. */
export interface View extends Omit<ViewData, 'videoIndex' | 'items'> {
  video: Video | undefined;
  start: number;
  end: number;
  items: TimelineItem[];
}

export interface PlayableView extends View {
  video: Video;
}

export interface Test {
  kind: 'test';
  index: number;
  failureIndex: number | undefined;
  /** The URL fragment that opens it. */
  fragment: string;
  views: View[];
  initialTab: number;
}

export interface Recordings {
  kind: 'recordings';
  views: View[];
}

/** What the viewer can open. It has one tab for each view. */
export type Subject = Test | Recordings;

/** An attempt's range in a whole recording. */
export interface RecordedAttempt {
  test: Test;
  tab: number;
  hasFailed: boolean;
  start: number;
  end: number;
}

export interface Report {
  tests: Test[];
  recordings: Recordings;
  /** In the order of the list of failures. */
  failures: Test[];
  /** For each recording, its attempts in the order in which they start. */
  attemptsByRecording: RecordedAttempt[][];
}

export function isPlayable(view: View): view is PlayableView {
  return view.video !== undefined;
}

export function isTimed(item: TimelineItem): item is TimedItem {
  return item.startTime !== null;
}

export function getRecordingFragment(recordingIndex: number, time: number): string {
  return `#r=${recordingIndex}&t=${roundToMillisecond(time)}`;
}

export function getTabFragment(test: Test, tab: number): string {
  return tab === test.initialTab ? test.fragment : `${test.fragment}&a=${tab}`;
}

export function loadReport(): Report {
  const data = JSON.parse(getElement('#data').textContent ?? '') as ReportData;
  const videos = data.videos.map(decodeVideo);
  const tests = data.tests.map(({ views, failureIndex, initialTab = 0 }, index): Test => ({
    kind: 'test',
    index,
    failureIndex,
    fragment: failureIndex === undefined ? `#test=${index}` : `#f=${failureIndex}`,
    views: views.map((view) => decodeView(view, videos)),
    initialTab,
  }));
  const testsByFragment = new Map(tests.map((test) => [test.fragment, test]));
  const failureLinks = [...document.querySelectorAll('#failures a')];
  return {
    tests,
    recordings: {
      kind: 'recordings',
      views: data.recordings.map((view) => decodeView(view, videos)),
    },
    failures: failureLinks.flatMap(
      (link) => testsByFragment.get(link.getAttribute('href') ?? '') ?? [],
    ),
    attemptsByRecording: groupAttemptsByRecording(tests, data.recordings.length),
  };
}

function decodeVideo(data: VideoData, index: number): Video {
  let elapsedMs = 0;
  const frameTimes = data.frameDeltasMs.map((deltaMs) => (elapsedMs += deltaMs) / 1000);
  const fallbackElement = getElement<HTMLVideoElement>(`#video-${index}`);
  return { ...data, frameTimes, lastFrameTime: elapsedMs / 1000, fallbackElement };
}

function decodeView({ videoIndex, items = [], ...rest }: ViewData, videos: Video[]): View {
  return {
    start: 0,
    end: 0,
    ...rest,
    video: videoIndex === undefined ? undefined : videos[videoIndex],
    items: items.map(([kind, text, startTime, frameTime, recordingTime]) => ({
      kind,
      text,
      startTime,
      frameTime,
      recordingTime,
    })),
  };
}

function groupAttemptsByRecording(tests: Test[], recordingCount: number): RecordedAttempt[][] {
  const groups = Array.from({ length: recordingCount }, (): RecordedAttempt[] => []);
  for (const test of tests) {
    test.views.forEach(({ recordingRange, hasFailed = false, hasNoFrames }, tab) => {
      if (!recordingRange || (hasNoFrames && !hasFailed)) return;
      const [recordingIndex, start, end] = recordingRange;
      groups[recordingIndex]?.push({ test, tab, hasFailed, start, end });
    });
  }
  for (const attempts of groups) attempts.sort((first, second) => first.start - second.start);
  return groups;
}
