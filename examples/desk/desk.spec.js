const { test, expect, signIn } = require('./desk.js');

test.beforeEach(({ page }) => signIn(page));

test('finds tickets', async ({ page }) => {
  await page.getByLabel('Search').fill('printer');
  await expect(page.getByRole('link')).toHaveCount(2);
});

test('closes a ticket', async ({ page }) => {
  await page.getByRole('link', { name: 'New laptop' }).click();
  await page.getByRole('button', { name: 'Close ticket' }).click();
  await expect(page.getByRole('status')).toHaveText('Closed');
});

test('assigns a ticket', async ({ page }) => {
  await page.getByLabel('Search').fill('fire');
  await page.getByRole('link', { name: 'Printer is on fire' }).click();
  await page.getByRole('button', { name: 'Assign' }).click();
  await expect(page.getByRole('status')).toHaveText('Assigned');
});
