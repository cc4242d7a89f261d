// The entry point of the report's script: it creates each component and opens the initial view.
import { Controls } from './controls';
import { FrameDisplay } from './frame-display';
import { installShortcuts } from './keyboard';
import { loadReport } from './model';
import { Playback } from './playback';
import { Router } from './router';
import { drawSideBySide } from './side-by-side';
import { TestList } from './test-list';
import { Viewer } from './viewer';

const report = loadReport();
const display = new FrameDisplay();
const playback = new Playback(display);
const testList = new TestList(report.tests);
const viewer = new Viewer(report, display, playback, testList);
const router = new Router(report, playback, testList, viewer);
installShortcuts(playback, viewer, router, new Controls(display, playback, router));

display.element.addEventListener('seeked', () => drawSideBySide(display, playback.view));
playback.addPositionListener((view) => {
  if (!display.element.paused) drawSideBySide(display, view);
});

for (const element of document.querySelectorAll<HTMLElement>('[data-scripted]')) {
  element.hidden = false;
}
document.documentElement.classList.remove('loading');
router.restoreState();
