// Displays an exact frame of a video in the page's one player, and reads its pixels.
import { createElement, getElement } from './dom';
import type { Video } from './model';
import { clampToRange, findFrameIndex, sleepFor } from './time';

/** A larger difference in a color channel, out of 255, is not codec noise. */
const MAX_NOISE_LEVEL = 24;
/** A seek stays this far inside its frame, since at the boundary a browser may round to the next. */
const FRAME_MARGIN_S = 0.005;
/** A `seeked` event that is this far before the target belongs to an earlier seek. */
const SEEK_TOLERANCE_S = 0.05;
const PRESENTATION_POLL_INTERVAL_MS = 10;
const MAX_PRESENTATION_POLLS = 50;

type Pixels = Uint8ClampedArray | null;

export class FrameDisplay {
  readonly element = getElement<HTMLVideoElement>('#video');
  readonly viewport = getElement('#viewport');
  /** Whether the loaded video has failed to play. */
  isUnplayable = false;
  /** Called when the loaded video turns out to be unplayable. */
  onUnplayable: (() => void) | undefined;

  private readonly errorNotice = getElement('#unplayable');
  private readonly sourceUrls = new Map<Video, string>();
  private video: Video | undefined;
  private targetTime = 0;
  private presentedFrameIndex: number | undefined;
  private seekCallbacks: (() => void)[] = [];

  constructor() {
    this.element.onloadedmetadata = () => this.handleMetadata();
    this.element.onseeked = () => this.handleSeeked();
    this.element.onerror = () =>
      this.reportUnplayable(
        this.isBlobSource()
          ? 'This browser or this server does not let the video play here.'
          : 'This video is too large to be in the page, and could not be played from beside it.',
      );
    if ('requestVideoFrameCallback' in this.element) this.trackPresentedFrames();
  }

  /** Loads `video`, and hides the stale frame until the next seek completes. */
  loadVideo(video: Video): void {
    this.viewport.setAttribute('aria-busy', 'true');
    this.viewport.style.setProperty('--aspect-ratio', video.size.join('/'));
    if (video === this.video && !this.isUnplayable) return;
    this.video = video;
    this.presentedFrameIndex = undefined;
    this.isUnplayable = false;
    this.errorNotice.hidden = true;
    this.viewport.style.backgroundImage = '';
    const url =
      this.sourceUrls.get(video) ?? toSeekableUrl(video.fallbackElement.getAttribute('src') ?? '');
    this.sourceUrls.set(video, url);
    this.element.src = url;
  }

  /** Seeks to the frame at `time`. Resolves when the seek completes or the video fails. */
  showFrame(time: number): Promise<void> {
    if (!this.video || this.isUnplayable) return Promise.resolve();
    const { frameTimes } = this.video;
    const index = findFrameIndex(frameTimes, time);
    const frameStart = frameTimes[index]!;
    const frameEnd = frameTimes[index + 1] ?? frameStart + 2 * FRAME_MARGIN_S;
    const margin = Math.min(FRAME_MARGIN_S, (frameEnd - frameStart) / 2);
    this.targetTime = clampToRange(time, frameStart + margin, frameEnd - margin);
    if (this.element.readyState) this.element.currentTime = this.targetTime;
    return new Promise((resolve) => this.seekCallbacks.push(resolve));
  }

  showPoster(): void {
    if (!this.video) return;
    this.viewport.style.backgroundImage = `url(${this.video.fallbackElement.poster})`;
  }

  /** Returns the displayed frame's RGBA pixels, or null if the browser denies access to them. */
  async readPixels(): Promise<Pixels> {
    if (!this.video) return null;
    const [width, height] = this.video.size;
    const canvas = createElement('canvas', { width, height });
    const context = canvas.getContext('2d', { willReadFrequently: true });
    // On a busy machine, `seeked` fires before the frame can be drawn.
    for (let count = 0; count < MAX_PRESENTATION_POLLS && !this.isTargetPresented(); count++) {
      await sleepFor(PRESENTATION_POLL_INTERVAL_MS);
    }
    try {
      context?.drawImage(this.element, 0, 0, width, height);
      return context?.getImageData(0, 0, width, height).data ?? null;
    } catch {
      // A local file beside the page is cross-origin, and taints the canvas.
      return null;
    }
  }

  private trackPresentedFrames(): void {
    this.element.requestVideoFrameCallback((_, { mediaTime }) => {
      this.presentedFrameIndex = this.video && findFrameIndex(this.video.frameTimes, mediaTime);
      this.trackPresentedFrames();
    });
  }

  private isTargetPresented(): boolean {
    if (!this.video || !('requestVideoFrameCallback' in this.element)) return true;
    return this.presentedFrameIndex === findFrameIndex(this.video.frameTimes, this.targetTime);
  }

  private isBlobSource(): boolean {
    return Boolean(this.video && this.sourceUrls.get(this.video)?.startsWith('blob:'));
  }

  private handleMetadata(): void {
    if (!this.video) return;
    const { seekable } = this.element;
    const canSeek = seekable.length > 0 && seekable.end(0) >= this.video.lastFrameTime;
    if (canSeek || !location.protocol.startsWith('http') || this.isBlobSource()) {
      this.element.currentTime = this.targetTime;
    } else {
      void this.downloadVideo(this.video);
    }
  }

  private handleSeeked(): void {
    const { seeking, readyState, currentTime } = this.element;
    if (seeking || !readyState || currentTime < this.targetTime - SEEK_TOLERANCE_S) return;
    if (this.seekCallbacks.length) this.viewport.removeAttribute('aria-busy');
    this.resolveSeeks();
  }

  private resolveSeeks(): void {
    for (const resolve of this.seekCallbacks.splice(0)) resolve();
  }

  /** Fetches all of `video`, since a browser cannot seek on a server without range requests. */
  private async downloadVideo(video: Video): Promise<void> {
    const url = await fetch(video.link)
      .then(async (response) => URL.createObjectURL(await response.blob()))
      .catch(() => null);
    if (url) this.sourceUrls.set(video, url);
    if (video !== this.video) return;
    if (url) this.element.src = url;
    else this.reportUnplayable('This server does not let the video seek.');
  }

  private reportUnplayable(reason: string): void {
    if (!this.video) return;
    this.isUnplayable = true;
    this.viewport.setAttribute('aria-busy', 'true');
    this.errorNotice.hidden = false;
    getElement('span', this.errorNotice).textContent = reason;
    const link = getElement<HTMLAnchorElement>('a', this.errorNotice);
    link.href = this.video.link;
    link.textContent = this.video.file;
    this.onUnplayable?.();
    this.resolveSeeks();
  }
}

/** Returns whether two frames differ visibly. Unreadable pixels count as different. */
export function hasVisibleDifference(before: Pixels, after: Pixels): boolean {
  if (!before || !after) return true;
  for (let index = 0; index < before.length; index++) {
    if (Math.abs(before[index]! - after[index]!) > MAX_NOISE_LEVEL) return true;
  }
  return false;
}

/** Converts a data URL to a blob URL, since browsers seek in a long one slowly or not at all. */
function toSeekableUrl(url: string): string {
  if (!url.startsWith('data:')) return url;
  const binary = atob(url.slice(url.indexOf(',') + 1));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return URL.createObjectURL(new Blob([bytes], { type: 'video/mp4' }));
}
