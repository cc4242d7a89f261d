// A comparison clip stacks two wide panels, which suits a phone. For a wide window, this module
// copies them side by side onto a canvas.
import { getElement } from './dom';
import type { FrameDisplay } from './frame-display';
import type { PlayableView } from './model';

const PANEL_GAP_PX = 8;

/** Draws the frame in `display`, if `view` is a stacked comparison. */
export function drawSideBySide(display: FrameDisplay, view: PlayableView | undefined): void {
  if (!view?.stackedFrom) return;
  const [width, videoHeight] = view.video.size;
  const height = (videoHeight - view.stackedFrom) / 2;
  const canvas = getElement<HTMLCanvasElement>('#side-by-side');
  canvas.width = 2 * width + PANEL_GAP_PX;
  canvas.height = height;
  display.viewport.style.setProperty('--side-by-side-ratio', `${canvas.width}/${height}`);
  const context = canvas.getContext('2d');
  for (const panelIndex of [0, 1]) {
    const sourceY = view.stackedFrom + panelIndex * height;
    const targetX = panelIndex * (width + PANEL_GAP_PX);
    context?.drawImage(display.element, 0, sourceY, width, height, targetX, 0, width, height);
  }
}
