// Opens one subject at a time: a failure, a passed test or the recordings.
import { createElement, getElement, markCurrentLinks, scrollWithinList } from './dom';
import type { FrameDisplay } from './frame-display';
import {
  getRecordingFragment,
  getTabFragment,
  isPlayable,
  type Report,
  type Subject,
  type Test,
  type View,
} from './model';
import { buildPassedArticle } from './passed-article';
import type { Playback } from './playback';
import { drawMarkers } from './seek-bar';
import { drawSideBySide } from './side-by-side';
import type { TestList } from './test-list';
import { formatTimecode, TIME_TOLERANCE_S } from './time';

export class Viewer {
  /** `subject` and `article` are undefined until something is opened, and in an empty report. */
  subject: Subject | undefined;
  article: HTMLElement | undefined;
  tab = 0;

  private readonly player = getElement('#player');
  private readonly pager = getElement('#pager');
  /** The hidden parent of `player` and `pager` while no article contains them. */
  private readonly hiddenParent = getElement('#detached');
  /** The link of each timeline item of the open view. */
  private itemLinks: HTMLAnchorElement[] = [];

  constructor(
    private readonly report: Report,
    private readonly display: FrameDisplay,
    private readonly playback: Playback,
    private readonly testList: TestList,
  ) {
    playback.addPositionListener((view) => {
      if (this.subject?.kind === 'recordings') this.showRunningTest();
      else this.markCurrentItem(view);
    });
  }

  /** Opens the view at index `tab` of `subject`, and moves the player into it. */
  openView(subject: Subject, tab: number): void {
    this.playback.pause();
    if (subject === this.subject && tab === this.tab) return;
    const article = (subject === this.subject && this.article) || this.switchArticle(subject);
    this.subject = subject;
    this.tab = tab;

    const view = subject.views[tab]!;
    const sections = [...article.querySelectorAll<HTMLElement>('.attempt-view')];
    const section = sections[tab]!;
    for (const candidate of sections) candidate.hidden = candidate !== section;
    const tabLinks = [...article.querySelectorAll('.tabs a')];
    markCurrentLinks(tabLinks, [tabLinks[tab]]);
    this.itemLinks = [...section.querySelectorAll<HTMLAnchorElement>('.timeline-items a')];
    this.testList.markCurrentSubject(subject);
    if (subject.kind === 'test') {
      this.linkItems(view, getTabFragment(subject, tab));
      this.showPager(subject, article);
    }

    if (!isPlayable(view)) {
      this.playback.view = undefined;
      this.hiddenParent.append(this.player);
      return;
    }
    this.playback.view = view;
    getElement('.player-slot', section).append(this.player);
    this.display.loadVideo(view.video);
    drawSideBySide(this.display, view);
    drawMarkers(view, subject.kind === 'test' ? undefined : this.report.attemptsByRecording[tab]);
  }

  focusHeading(options?: FocusOptions): void {
    this.article?.querySelector('h2')?.focus(options);
  }

  /**
   * Returns the fragment of the next (1) or the previous (-1) failure, wrapping around. From a
   * failure the order is that of the list. From anything else it is chronological.
   */
  findAdjacentFailure(direction: number): string | undefined {
    const { subject, tab } = this;
    const { failures, attemptsByRecording } = this.report;
    const failureIndex = failures.findIndex((failure) => failure === subject);
    if (failureIndex >= 0) {
      return failures.at((failureIndex + direction) % failures.length)?.fragment;
    }
    const [recordingIndex, time] =
      subject?.kind === 'recordings'
        ? [tab, this.playback.time]
        : (subject?.views[tab]?.recordingRange ?? [0, -1]);
    const failedAttempts = attemptsByRecording.flatMap((attempts, index) =>
      attempts
        .filter(({ hasFailed }) => hasFailed)
        .map((attempt) => ({
          ...attempt,
          direction: Math.sign(index - recordingIndex || attempt.end - time),
        })),
    );
    if (direction < 0) failedAttempts.reverse();
    const target =
      failedAttempts.find((attempt) => attempt.direction === direction) ?? failedAttempts[0];
    if (target) return getTabFragment(target.test, target.tab);
    return failures.at(direction > 0 ? 0 : -1)?.fragment;
  }

  private switchArticle(subject: Subject): HTMLElement {
    this.hiddenParent.append(this.pager, this.player);
    this.article?.classList.remove('open');
    // Only an article from `buildPassedArticle` has no id.
    if (this.article && !this.article.id) this.article.remove();
    this.article = this.getArticle(subject);
    this.article.classList.add('open');
    document.getElementById('empty-notice')?.remove();
    return this.article;
  }

  private getArticle(subject: Subject): HTMLElement {
    if (subject.kind === 'recordings') return getElement('#recording');
    if (subject.failureIndex !== undefined) return getElement(`[id="f=${subject.failureIndex}"]`);
    const article = buildPassedArticle(subject, this.testList.getTitle(subject));
    return getElement('#viewer').appendChild(article);
  }

  private showPager(test: Test, article: HTMLElement): void {
    const { failures } = this.report;
    if (failures.length < 2 || !failures.includes(test)) return;
    getElement('#count').textContent = `${failures.indexOf(test) + 1} of ${failures.length}`;
    getElement('.heading', article).append(this.pager);
  }

  /** Adds an href and a timecode to each timeline item of `view`, the first time that it opens. */
  private linkItems(view: View, tabFragment: string): void {
    view.items.forEach(({ kind, startTime, recordingTime }, index) => {
      const link = this.itemLinks[index];
      if (!link || link.href || link.title) return;
      if (startTime !== null) {
        link.href = `${tabFragment}&s=${index}`;
        if (kind === 'heading') return;
        link.append(createElement('time', {}, formatTimecode(startTime, view)));
      } else if (
        view.hasClip &&
        view.recordingRange &&
        recordingTime !== null &&
        !view.hasNoFrames
      ) {
        link.href = getRecordingFragment(view.recordingRange[0], recordingTime);
        link.title = 'It is not in the clip. This opens the whole recording.';
        link.append(createElement('time', {}, 'not in clip'));
      } else if (kind === 'step' && view.video) {
        link.title = 'No captured frame is known to show the result of this step.';
        link.append(createElement('time', {}, 'no frame'));
      }
    });
  }

  private markCurrentItem(view: View): void {
    const link = this.itemLinks[view.items.findIndex((item) => item === this.playback.currentItem)];
    if (link?.hasAttribute('aria-current')) return;
    markCurrentLinks(this.itemLinks, [link]);
    const list = link?.closest('ol');
    if (link && list) scrollWithinList(link, list);
  }

  /** Names the last test that starts at or before the position in the open recording. */
  private showRunningTest(): void {
    const attempt = this.report.attemptsByRecording[this.tab]?.findLast(
      ({ start }) => start <= this.playback.time + TIME_TOLERANCE_S,
    );
    const label = getElement('#running-test');
    if (!attempt) return label.replaceChildren();
    const href = getTabFragment(attempt.test, attempt.tab);
    if (label.querySelector('a')?.getAttribute('href') === href) return;
    const link = createElement('a', { href }, this.testList.getTitle(attempt.test).name);
    label.replaceChildren('Last test to start: ', link);
  }
}
