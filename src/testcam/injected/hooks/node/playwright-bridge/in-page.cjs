// Functions that the bridge sends to a page as text, so they use nothing outside themselves.
'use strict';
/* global getComputedStyle, DOMMatrix */

/**
 * @typedef {number[]} Edges Left, top, right and bottom.
 *
 * @typedef {object} FrameGeometry
 * @property {boolean} isAxisAligned Whether the frame is only translated and scaled.
 * @property {number} scaleX
 * @property {number} scaleY
 * @property {number} layoutWidth
 * @property {Edges} border
 * @property {Edges} content
 */

/**
 * Defines the function `bindingName`, which queues the observer's reports until the bridge fetches
 * them. Playwright's utility world has no real bindings.
 * @param {string} bindingName
 */
function installReportQueue(bindingName) {
  if ('testcamReports' in globalThis) return;
  /** @type {string[]} */
  const reports = [];
  /** @type {((reports: string[]) => void)[]} */
  const waiters = [];
  const drainReports = () => reports.splice(0);
  const waitForReports = () =>
    reports.length ? drainReports() : new Promise((resolve) => waiters.push(resolve));
  /** @param {string} report */
  function addReport(report) {
    reports.push(report);
    waiters.shift()?.(drainReports());
  }
  Object.assign(globalThis, {
    [bindingName]: addReport,
    testcamReports: { drainReports, waitForReports },
  });
}

/**
 * Returns the geometry of the frame `element` in the viewport of its own document.
 * @param {HTMLElement} element
 * @returns {FrameGeometry}
 */
function measureFrameElement(element) {
  let isAxisAligned = true;
  /** @type {Element | undefined} */
  let node = element;
  while (node) {
    const { transform, rotate, scale, offsetPath } = getComputedStyle(node);
    const { is2D, a, b, c, d } = new DOMMatrix(transform);
    const isRotated = [rotate, offsetPath].some((value) => value && value !== 'none');
    isAxisAligned &&= is2D && a > 0 && d > 0 && !b && !c && !scale?.includes('-') && !isRotated;
    node = node.assignedSlot || node.parentElement || Object(node.getRootNode()).host;
  }
  const { left, top, width, height } = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  const [paddingLeft, paddingTop, paddingRight, paddingBottom] = [
    style.paddingLeft,
    style.paddingTop,
    style.paddingRight,
    style.paddingBottom,
  ].map(parseFloat);
  const scaleX = width / element.offsetWidth || 0;
  const scaleY = height / element.offsetHeight || 0;
  const contentLeft = left + (element.clientLeft + paddingLeft) * scaleX;
  const contentTop = top + (element.clientTop + paddingTop) * scaleY;
  const contentWidth = (element.clientWidth - paddingLeft - paddingRight) * scaleX;
  const contentHeight = (element.clientHeight - paddingTop - paddingBottom) * scaleY;
  return {
    isAxisAligned,
    scaleX,
    scaleY,
    layoutWidth: element.offsetWidth,
    border: [left, top, left + width, top + height],
    content: [contentLeft, contentTop, contentLeft + contentWidth, contentTop + contentHeight],
  };
}

module.exports = { installReportQueue, measureFrameElement };
