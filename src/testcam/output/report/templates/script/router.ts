// Synchronizes the URL fragment and the open view, in both directions.
//   #f=2 is a failure, #test=7 any other test, and #r=0&t=12.5 a time in a recording.
//   After a test, &a= selects a tab, and &s= a timeline item or &at= a time in its video.
//   &versus selects the tab that compares it with a passing attempt.
import { getElement, showSection } from './dom';
import {
  getRecordingFragment,
  getTabFragment,
  isTimed,
  type Report,
  type Test,
  type View,
} from './model';
import type { Playback } from './playback';
import { INITIAL_ROW_LIMIT, type TestList } from './test-list';
import { roundToMillisecond } from './time';
import type { Viewer } from './viewer';

/** Browsers block a page that calls `replaceState` too often. */
const SAVE_DEBOUNCE_MS = 350;

interface HistoryState {
  controlValues: string[];
  rowCount: number;
}

export class Router {
  /** The controls whose values a history entry restores. */
  private readonly controls = [
    ...document.querySelectorAll<HTMLInputElement | HTMLSelectElement>('#filter, #status, #speed'),
  ];
  private saveTimer: number | undefined;

  constructor(
    private readonly report: Report,
    private readonly playback: Playback,
    private readonly testList: TestList,
    private readonly viewer: Viewer,
  ) {
    playback.addPositionListener(() => this.scheduleSave());
    testList.onChange = () => this.scheduleSave();
    addEventListener('click', (event) => this.handleClick(event));
    addEventListener('popstate', () => {
      this.restoreState();
      viewer.focusHeading({ preventScroll: true });
    });
  }

  /** Returns the fragment for the open view and position, or the current URL if nothing is open. */
  getCurrentUrl(): string {
    const { subject, tab } = this.viewer;
    const { view, time, currentItem } = this.playback;
    if (!subject) return location.href;
    if (subject.kind === 'recordings') return getRecordingFragment(tab, time);
    const fragment = getTabFragment(subject, tab);
    if (!view || (time === getInitialTime(view) && currentItem === this.playback.findStep(time))) {
      return fragment;
    }
    if (currentItem?.frameTime === time) return `${fragment}&s=${view.items.indexOf(currentItem)}`;
    return `${fragment}&at=${roundToMillisecond(time)}`;
  }

  /** Writes the position and the controls' values to the current history entry. */
  saveState(): void {
    clearTimeout(this.saveTimer);
    const state: HistoryState = {
      controlValues: this.controls.map(({ value }) => value),
      rowCount: this.testList.displayedRowCount,
    };
    history.replaceState(state, '', this.getCurrentUrl());
  }

  scheduleSave(): void {
    clearTimeout(this.saveTimer);
    this.saveTimer = window.setTimeout(() => this.saveState(), SAVE_DEBOUNCE_MS);
  }

  /** Applies the current history entry: its fragment and, if it has them, its controls' values. */
  restoreState(): void {
    const { controlValues, rowCount = 0 } = (history.state ?? {}) as Partial<HistoryState>;
    if (controlValues) {
      this.controls.forEach((control, index) => (control.value = controlValues[index] ?? ''));
    }
    this.testList.updateRows(Math.max(rowCount, INITIAL_ROW_LIMIT));
    this.openFragment(location.hash);
    // The user has not navigated, so the URL by which they arrived is kept.
    clearTimeout(this.saveTimer);
    if (!controlValues && !/&(s|at)=/.test(location.hash)) this.playback.playIfPassed();
  }

  /** Navigates to the next (1) or the previous (-1) failure. */
  openAdjacentFailure(direction: number): void {
    const fragment = this.viewer.findAdjacentFailure(direction);
    if (fragment) this.navigateTo(fragment);
  }

  private navigateTo(fragment: string): void {
    const { viewer } = this;
    const { subject: previousSubject, tab: previousTab } = viewer;
    const isItemLink = new URLSearchParams(fragment.slice(1)).has('s');
    this.saveState();
    // A timeline item gets no history entry, so that Back leaves the view in one step.
    if (!isItemLink && fragment !== location.hash) history.pushState(null, '', fragment);
    this.openFragment(fragment);
    this.saveState();
    if (isItemLink) return getElement('#viewport').scrollIntoView({ block: 'nearest' });
    const { article } = viewer;
    if (!article) return;
    const isTabChange = previousSubject === viewer.subject && previousTab !== viewer.tab;
    if (!isTabChange) viewer.focusHeading({ preventScroll: true });
    if (article.getBoundingClientRect().top < 0) article.scrollIntoView();
    else getElement('.heading', article).scrollIntoView({ block: 'nearest' });
    this.playback.playIfPassed();
  }

  /** Opens what `fragment` names. If it names nothing in this run, opens the default view. */
  private openFragment(fragment: string): void {
    const { tests, failures, recordings } = this.report;
    const parameters = new URLSearchParams(fragment.slice(1));
    const failureIndex = parseNumber(parameters, 'f') ?? -1;
    const test =
      failures.find((failure) => failure.failureIndex === failureIndex) ??
      tests[parseNumber(parameters, 'test') ?? -1];
    const time = parseNumber(parameters, 't');
    const recordingIndex = parseNumber(parameters, 'r') ?? (time === undefined ? -1 : 0);
    if (test && !this.testList.isSkipped(test)) {
      this.openTest(test, parameters);
    } else if (recordings.views[recordingIndex]) {
      this.viewer.openView(recordings, recordingIndex);
      this.playback.seekTo(time ?? 0);
    } else if (failures[0]) {
      this.openFragment(failures[0].fragment);
    } else if (recordings.views[0]) {
      this.openFragment(getRecordingFragment(0, recordings.views[0].end));
    }
  }

  private openTest(test: Test, parameters: URLSearchParams): void {
    const requestedTab = parameters.has('versus')
      ? test.views.findIndex(({ isComparison }) => isComparison)
      : (parseNumber(parameters, 'a') ?? -1);
    this.viewer.openView(test, test.views[requestedTab] ? requestedTab : test.initialTab);
    const { view } = this.playback;
    if (!view) return;
    const item = view.items[parseNumber(parameters, 's') ?? -1];
    if (item && isTimed(item)) this.playback.seekTo(item.frameTime, item);
    else this.playback.seekTo(parseNumber(parameters, 'at') ?? getInitialTime(view));
  }

  private handleClick(event: MouseEvent): void {
    const link = (event.target as Element).closest<HTMLAnchorElement>('a[href]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    const href = link.getAttribute('href') ?? '';
    if (!href.startsWith('#')) return this.saveState();
    event.preventDefault();
    if ('section' in link.dataset) showSection(document.getElementById(href.slice(1)));
    else this.navigateTo(href);
  }
}

/** Returns the time at which `view` opens: its failure, or else its start. */
function getInitialTime({ hasFailed, start, end }: View): number {
  return hasFailed ? end : start;
}

function parseNumber(parameters: URLSearchParams, name: string): number | undefined {
  const text = parameters.get(name);
  return text && Number.isFinite(Number(text)) ? Number(text) : undefined;
}
