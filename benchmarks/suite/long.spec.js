const { test, closeTicket, getTicketName } = require('./fixtures.js');

for (let n = 0; n < 4; n++) {
  test(`shift ${n}`, async ({ page }) => {
    for (let round = 0; round < 12; round++) await closeTicket(page, getTicketName(round));
  });
}
