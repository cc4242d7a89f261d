const { test, closeTicket, getTicketName } = require('./fixtures.js');

const SPINNER_CSS = `header::after { content: '◐'; animation: turn 1s linear infinite }
  @keyframes turn { to { rotate: 1turn } }`;

for (let n = 0; n < 8; n++) {
  test(`while loading ${n}`, async ({ page }) => {
    await page.addStyleTag({ content: SPINNER_CSS });
    await closeTicket(page, getTicketName(n));
    await page.waitForTimeout(600);
  });
}
