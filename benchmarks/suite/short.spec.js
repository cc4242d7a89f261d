const { test, expect, closeTicket, getTicketName } = require('./fixtures.js');

for (let n = 0; n < 30; n++) {
  test(`ticket ${n}`, async ({ page }) => {
    await closeTicket(page, getTicketName(n));
    expect(n % 6 === 5 && Boolean(process.env.FAIL)).toBe(false);
  });
}
