// The example's app. /api/assign responds with 503, so that one test fails.
const { createServer } = require('http');
const { readFileSync } = require('fs');

const TICKETS = [
  ['Printer is on fire', 'Accounts', 'Urgent'],
  ['Cannot reach the wiki', 'Sales', 'Normal'],
  ['New laptop', 'Design', 'Low'],
  ['Printer needs toner', 'Reception', 'Low'],
];
const ROUTES = {
  '/': [200, readFileSync(`${__dirname}/desk.html`, 'utf8')],
  '/api/tickets': [200, JSON.stringify(TICKETS)],
  '/api/close': [200, JSON.stringify({ ticket: { status: 'Closed' } })],
  '/api/assign': [503, 'Service Unavailable'],
};

/** Starts the server, and resolves to its URL. */
module.exports = () => new Promise((resolve) => {
  const server = createServer((request, response) => {
    const [status, body] = ROUTES[request.url.split('?')[0]] || [404, 'Not Found'];
    response.writeHead(status, { 'Content-Type': 'text/html' }).end(body);
  });
  server.unref().listen(0, '127.0.0.1', () => resolve(`http://127.0.0.1:${server.address().port}`));
});
