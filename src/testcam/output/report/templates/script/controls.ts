// Connects the player's buttons, and implements the actions that they share with the keyboard.
import { getElement } from './dom';
import type { FrameDisplay } from './frame-display';
import type { Playback } from './playback';
import type { Router } from './router';
import { drawPosition } from './seek-bar';

/** On an iPhone only a video element can enter full screen, through this method. */
interface WebKitVideoElement extends HTMLVideoElement {
  webkitEnterFullscreen?: () => void;
}

export class Controls {
  private readonly videoElement: WebKitVideoElement;
  private readonly linkPanel = getElement('#link-panel');
  private readonly linkField = getElement<HTMLInputElement>('#link-field');

  constructor(
    display: FrameDisplay,
    private readonly playback: Playback,
    private readonly router: Router,
  ) {
    this.videoElement = display.element;
    getElement('#play').onclick = display.viewport.onclick = () => playback.togglePlaying();
    getElement('#back').onclick = () => playback.seekAdjacentFrame(-1);
    getElement('#forward').onclick = () => playback.seekAdjacentFrame(1);
    getElement('#speed').onchange = () => this.shiftSpeed(0);
    const slider = getElement<HTMLInputElement>('#seek');
    slider.oninput = () => playback.seekTo((playback.view?.start ?? 0) + Number(slider.value));
    this.bindPagerButton(getElement('#previous'), -1);
    this.bindPagerButton(getElement('#next'), 1);

    const fullScreenButton = getElement('#full-screen');
    fullScreenButton.onclick = () => this.toggleFullScreen();
    fullScreenButton.hidden =
      !document.fullscreenEnabled && !this.videoElement.webkitEnterFullscreen;
    document.onfullscreenchange = () =>
      fullScreenButton.setAttribute('aria-pressed', String(Boolean(document.fullscreenElement)));

    const linkButton = getElement('#link');
    linkButton.onclick = () => this.copyLink();
    playback.addPositionListener((view) => {
      drawPosition(playback, view);
      // The displayed link points to the previous position.
      if (document.activeElement === this.linkField) linkButton.focus({ preventScroll: true });
      this.linkPanel.hidden = true;
    });
  }

  shiftSpeed(offset: number): void {
    this.playback.shiftSpeed(offset);
    this.router.scheduleSave();
  }

  toggleFullScreen(): void {
    if (document.fullscreenElement) void document.exitFullscreen();
    // `#viewer` contains every article, so full screen persists when another one opens.
    else if (document.fullscreenEnabled) void getElement('#viewer').requestFullscreen();
    else this.videoElement.webkitEnterFullscreen?.();
  }

  /** Displays the link to the current position, and copies it if the clipboard is available. */
  async copyLink(): Promise<void> {
    this.playback.pause();
    this.router.saveState();
    this.linkField.value = new URL(this.router.getCurrentUrl(), location.href).href;
    // `clipboard` is undefined outside a secure context.
    const isCopied = await navigator.clipboard?.writeText(this.linkField.value).then(
      () => true,
      () => false,
    );
    this.linkPanel.hidden = false;
    getElement('label', this.linkPanel).textContent = isCopied ? 'Copied' : 'Copy this link';
    if (!isCopied) this.linkField.focus();
    this.linkField.select();
  }

  private bindPagerButton(button: HTMLElement, direction: number): void {
    button.onclick = () => {
      this.router.openAdjacentFailure(direction);
      // Moving the button into the new article took its focus, and it may be pressed again.
      button.focus({ preventScroll: true });
    };
  }
}
