/* global cy, it, beforeEach */
beforeEach(() => {
  cy.visit('/');
  cy.get('[name=email]').type('agent@example.com');
  cy.get('[name=password]').type('correct horse battery');
  cy.contains('button', 'Sign in').click();
});

it('closes a ticket', () => {
  cy.contains('New laptop').click();
  cy.get('#done').click();
  cy.get('#status').should('have.text', 'Closed');
});

it('assigns a ticket', () => {
  cy.contains('Printer is on fire').click();
  cy.get('#assign').click();
  cy.get('#status').should('have.text', 'Assigned');
});
