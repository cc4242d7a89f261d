// Shared fixtures: the app's server, and the sign-in step.
const { test: base, expect } = require('@playwright/test');

const test = base.extend({
  server: [async ({}, use) => use(await require('./server.js')()), { scope: 'worker' }],
  baseURL: ({ server }, use) => use(server),
});

const signIn = (page) => test.step('Sign in', async () => {
  await page.goto('/');
  await page.getByLabel('Email').fill('agent@example.com');
  await page.getByLabel('Password').fill('correct horse battery');
  await page.getByRole('button', { name: 'Sign in' }).click();
});

module.exports = { test, expect, signIn };
