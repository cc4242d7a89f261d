// The JSON that player_data.py embeds in the page. An optional key is omitted when it has its
// default value. Times are in seconds unless their name says otherwise.

export interface ReportData {
  videos: VideoData[];
  /** One view for each whole recording. */
  recordings: ViewData[];
  /** In the order of the rows in `#chapters`. */
  tests: TestData[];
}

export interface VideoData {
  /** The path relative to the page, and the same path as a URL. */
  file: string;
  link: string;
  size: [width: number, height: number];
  /** The interval before each frame, which is shorter in JSON than its timestamp. */
  frameDeltasMs: number[];
}

export interface TestData {
  views: ViewData[];
  initialTab?: number;
  failureIndex?: number;
}

/** The content of one tab: a range of a video, with its timeline items. */
export interface ViewData {
  /** Omitted if no video shows the attempt. */
  videoIndex?: number;
  start?: number;
  end?: number;
  label?: string;
  /** Whether the video is the attempt's own clip, and not a recording that tests share. */
  hasClip?: boolean;
  hasFailed?: boolean;
  items?: TimelineItemData[];
  earlierStepCount?: number;
  /** `file:line`. */
  sourceLocation?: string;
  /** Where the attempt is in its recording. A failed attempt ends at its failure. */
  recordingRange?: [recordingIndex: number, start: number, end: number];
  /** Whether no frame of the recording is known to show this attempt. */
  hasNoFrames?: boolean;
  /** Whether the attempt's times were estimated from a JUnit file. */
  isEstimated?: boolean;
  /** Whether the video shows the attempt beside a passing one. */
  isComparison?: boolean;
  /** In a comparison whose two panels are stacked, the y coordinate of the first. */
  stackedFrom?: number;
  /** For a whole recording: the times of input events, and of idle intervals that were cut. */
  inputTimes?: number[];
  cutTimes?: number[];
}

export type TimelineItemKind = 'step' | 'heading' | 'cause';

/** The fields are those of `TimelineItem` in model.ts. */
export type TimelineItemData = [
  kind: TimelineItemKind,
  text: string,
  startTime: number | null,
  frameTime: number | null,
  recordingTime: number | null,
];
