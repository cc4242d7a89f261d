// The example help desk, and two lower bounds on the cost of capture. With MODE=floor, a screencast
// is never acknowledged. With MODE=frames, its frames are all received and discarded.
const { test: base, expect, signIn } = require('../../examples/desk/desk.js');

const test = base.extend({
  page: async ({ page, context }, use) => {
    const { MODE } = process.env;
    if (MODE === 'floor' || MODE === 'frames') {
      const session = await context.newCDPSession(page);
      const acknowledgeFrame = ({ sessionId }) => session.send('Page.screencastFrameAck', { sessionId }).catch(() => {});
      if (MODE === 'frames') session.on('Page.screencastFrame', acknowledgeFrame);
      await session.send('Page.startScreencast', { format: 'jpeg', quality: 85 });
    }
    await signIn(page);
    await use(page);
  },
});

async function closeTicket(page, name) {
  await page.getByLabel('Search').fill(name.slice(0, 6));
  await page.getByRole('link', { name }).click();
  await page.getByRole('button', { name: 'Close ticket' }).click();
  await expect(page.getByRole('status')).toHaveText('Closed');
  await page.keyboard.press('Escape');
}

const TICKETS = ['Printer is on fire', 'Cannot reach the wiki', 'New laptop', 'Printer needs toner'];

module.exports = { test, expect, closeTicket, getTicketName: (n) => TICKETS[n % TICKETS.length] };
