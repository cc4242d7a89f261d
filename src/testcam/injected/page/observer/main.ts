// The observer's entry point. It runs in an isolated world, which the page's scripts cannot see, and
// never modifies the page.
import type { Observer } from '../protocol';
import { isTopFrame, waitForAnimationFrame } from './dom';
import { sendReport, suppressErrors, WindowListeners } from './events';
import { FailureInspector } from './failure';
import { reportInput } from './input';
import { MaskMeasurer } from './mask-measurer';
import { PaintTracker } from './paint-tracker';
import { PrivateValueReporter } from './private-values';
import { DomRoots } from './roots';
import { RedactionScanner } from './scanner';
import { SensitiveContent } from './sensitive-content';
import { reportSteps } from './steps';
import { findUnreadableRegions } from './unreadable-regions';

function createObserver(): Observer {
  const listeners = new WindowListeners();
  const roots = new DomRoots();
  const content = new SensitiveContent(roots);
  reportInput(listeners, content);
  reportSteps(listeners, content);
  const privateValues = new PrivateValueReporter(listeners, content);
  const scanner = new RedactionScanner(listeners, roots, content);
  const measurer = new MaskMeasurer(listeners, roots, content, scanner);
  const paints = new PaintTracker(listeners, roots);
  const failures = new FailureInspector(listeners, roots, content);

  // document.open(), which setContent uses, replaces the page and removes every listener.
  const replacementObserver = new MutationObserver(
    suppressErrors((records) => {
      attachListeners();
      if (isTopFrame() && records.some((record) => record.removedNodes.length)) {
        sendReport({ kind: 'document-replaced' });
      }
    }),
  );
  function attachListeners(): void {
    listeners.attachAll();
    replacementObserver.observe(document, { childList: true });
  }
  attachListeners();

  return {
    applySettings: suppressErrors((settings) => scanner.applySettings(settings)),
    attachListeners,
    scanPage: () => scanner.scanPage(),
    beginMeasurement: () => measurer.beginMeasurement(),
    waitForAnimationFrame,
    waitForPositions: () => measurer.waitForPositions(),
    endMeasurement: () => measurer.endMeasurement(),
    findUnreadableRegions: () => findUnreadableRegions(roots, content),
    getLastPaintTime: () => paints.getLastPaintTime(),
    classifyMotion: () => paints.classifyMotion(),
    inspectFailure() {
      privateValues.reportPendingValue();
      return failures.inspectFailure();
    },
  };
}

// The script runs again whenever the settings change. An element whose id is "testcam" is also a
// global, but an inherited one.
if (!Object.hasOwn(globalThis, 'testcam')) globalThis.testcam = createObserver();
