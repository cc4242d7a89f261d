// The position in the open view, and every way to change it: seeking, playing and stepping.
import { getElement } from './dom';
import { type FrameDisplay, hasVisibleDifference } from './frame-display';
import { isTimed, type PlayableView, type TimedItem, type TimelineItem } from './model';
import { clampToRange, findFrameIndex, sleepFor, TIME_TOLERANCE_S } from './time';

/** How long each step's result is held in a recording. A clip is already paced. */
const STEP_HOLD_MS = 700;
/** Playback stops this early and seeks to its target, or it could overrun into the next test. */
const STOP_MARGIN_S = 0.3;
const POSITION_POLL_INTERVAL_MS = 25;

export class Playback {
  /** Undefined while the open tab has no video. */
  view: PlayableView | undefined;
  time = 0;
  /** The highlighted timeline item. */
  currentItem: TimelineItem | undefined;
  isPlaying = false;

  private readonly speedSelect = getElement<HTMLSelectElement>('#speed');
  private readonly listeners: ((view: PlayableView) => void)[] = [];
  /** Incremented by each user action, which cancels the asynchronous operation in progress. */
  private generation = 0;
  private frameStepQueue = Promise.resolve();

  constructor(private readonly display: FrameDisplay) {
    display.onUnplayable = () => {
      // A clip's poster shows its own failure. A recording's may show another test.
      if (this.view?.hasClip) display.showPoster();
      this.pause();
    };
    // A media key starts the element directly.
    display.element.onplay = () => {
      if (!display.element.paused && !this.isPlaying) void this.play();
    };
  }

  get speed(): number {
    return Number(this.speedSelect.value);
  }

  /** Calls `listener` after each change of `time`, `currentItem` or `isPlaying`. */
  addPositionListener(listener: (view: PlayableView) => void): void {
    this.listeners.push(listener);
  }

  /** Returns the last step that starts at or before `time`. */
  findStep(time: number): TimedItem | undefined {
    return this.getSteps().findLast(({ startTime }) => startTime <= time + TIME_TOLERANCE_S);
  }

  /** Selects the speed that is `offset` options away from the current one. */
  shiftSpeed(offset: number): void {
    const { selectedIndex, length } = this.speedSelect;
    this.speedSelect.selectedIndex = clampToRange(selectedIndex + offset, 0, length - 1);
    this.display.element.playbackRate = this.speed;
  }

  pause(): void {
    const { element } = this.display;
    const wasElementPlaying = !element.paused;
    this.generation++;
    this.isPlaying = false;
    element.pause();
    if (wasElementPlaying) {
      void this.showPosition(
        element.currentTime,
        this.view?.hasClip ? undefined : this.currentItem,
      );
    } else {
      this.setPosition(this.time, this.currentItem);
    }
  }

  /** Plays to the end of the view, or from its start if the position is at its end. */
  async play(): Promise<void> {
    const { view } = this;
    if (!view || this.display.isUnplayable) return;
    const generation = ++this.generation;
    const isCancelled = () => generation !== this.generation;
    const heldSteps = view.hasClip ? [] : this.getSteps();
    const isAtLastStep = !heldSteps.length || this.currentItem === heldSteps.at(-1);
    this.isPlaying = true;
    if (this.time >= view.end && isAtLastStep) await this.showPosition(view.start, heldSteps[0]);
    else await this.showPosition(this.time, this.currentItem);
    const firstStep =
      heldSteps.find((step) => step === this.currentItem) ?? this.findStep(this.time);
    const firstIndex = heldSteps.findIndex((step) => step === firstStep);
    for (const step of heldSteps.slice(Math.max(0, firstIndex))) {
      const stopTime = Math.max(step.frameTime, this.time);
      if (!isCancelled()) await this.playUntil(view, stopTime, step, isCancelled);
      if (!isCancelled()) await sleepFor(STEP_HOLD_MS / this.speed);
    }
    if (!isCancelled()) await this.playUntil(view, view.end, undefined, isCancelled);
    if (!isCancelled()) this.pause();
  }

  togglePlaying(): void {
    if (this.isPlaying) this.pause();
    else void this.play();
  }

  /** Plays the open view if it is a passed attempt, which has no failure to open at. */
  playIfPassed(): void {
    const { view } = this;
    if (!view?.recordingRange || view.hasFailed) return;
    if (matchMedia('(prefers-reduced-motion: reduce)').matches) return;
    this.seekTo(view.start, this.getSteps()[0]);
    void this.play();
  }

  /** Pauses at `time` and highlights `item`, by default the step at that time. */
  seekTo(time: number, item?: TimelineItem): void {
    this.pause();
    void this.showPosition(time, item);
  }

  /** Moves by `offsetS` seconds, and resumes playing if it was playing. */
  skipSeconds(offsetS: number): void {
    const wasPlaying = this.isPlaying;
    this.seekTo(this.time + offsetS);
    if (wasPlaying && this.view && this.time < this.view.end) void this.play();
  }

  /** Seeks to the next (1) or the previous (-1) step or cause. */
  seekAdjacentItem(direction: number): void {
    const items = this.getTimedItems().filter(({ kind }) => kind !== 'heading');
    const index = items.findIndex((item) => item === this.currentItem);
    const item = items[clampToRange(index + direction, 0, items.length - 1)];
    if (item) this.seekTo(item.frameTime, item);
  }

  /** Seeks to the next (1) or the previous (-1) frame that differs: an idle video repeats frames. */
  seekAdjacentFrame(direction: number): void {
    if (this.isPlaying) this.pause();
    const { view, generation, display } = this;
    if (!view) return;
    const { frameTimes } = view.video;
    this.frameStepQueue = this.frameStepQueue.then(async () => {
      if (generation !== this.generation) return;
      await display.showFrame(this.time);
      const initialPixels = await display.readPixels();
      const firstIndex = findFrameIndex(frameTimes, view.start);
      const lastIndex = findFrameIndex(frameTimes, view.end);
      let index = findFrameIndex(frameTimes, this.time) + direction;
      while (firstIndex <= index && index <= lastIndex && generation === this.generation) {
        await this.showPosition(frameTimes[index]!);
        if (hasVisibleDifference(initialPixels, await display.readPixels())) return;
        index += direction;
      }
    });
  }

  private getTimedItems(): TimedItem[] {
    return this.view?.items.filter(isTimed) ?? [];
  }

  private getSteps(): TimedItem[] {
    return this.getTimedItems().filter(({ kind }) => kind === 'step');
  }

  /** Updates the state and notifies the listeners, without seeking the video. */
  private setPosition(time: number, item?: TimelineItem): void {
    const { view } = this;
    if (!view) return;
    this.time = clampToRange(time, view.start, view.end);
    this.currentItem = item ?? this.findStep(this.time);
    for (const listener of this.listeners) listener(view);
  }

  private showPosition(time: number, item?: TimelineItem): Promise<void> {
    this.setPosition(time, item);
    return this.display.showFrame(this.time);
  }

  /** Plays until `stopTime` with `step` highlighted, and ends on exactly that frame. */
  private async playUntil(
    view: PlayableView,
    stopTime: number,
    step: TimedItem | undefined,
    isCancelled: () => boolean,
  ): Promise<void> {
    const { element } = this.display;
    const marginS = stopTime >= view.video.lastFrameTime ? 0 : STOP_MARGIN_S;
    const isBeforeStop = (time: number) => time < stopTime - marginS * this.speed;
    if (isBeforeStop(this.time)) {
      element.playbackRate = this.speed;
      // A rejection leaves the element paused, which is handled below.
      await element.play().catch(() => {});
      while (!isCancelled() && !element.paused && isBeforeStop(element.currentTime)) {
        this.setPosition(element.currentTime, step);
        await sleepFor(POSITION_POLL_INTERVAL_MS);
      }
      if (isCancelled()) return;
      // A media key paused it, or the browser refused to play.
      if (element.paused && isBeforeStop(element.currentTime)) return this.pause();
      element.pause();
    }
    await this.showPosition(stopTime, step);
  }
}
