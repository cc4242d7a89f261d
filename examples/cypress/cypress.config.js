// The help desk's tests for Cypress: cypress run --project examples/cypress
module.exports = {
  viewportWidth: 1024,
  viewportHeight: 576,
  e2e: {
    specPattern: '*.cy.js',
    supportFile: false,
    setupNodeEvents: async (on, config) => ({ ...config, baseUrl: await require('../desk/server.js')() }),
  },
};
