// For all the repository's JavaScript and TypeScript. Run it from the repository's root, as
// scripts/check-javascript does.
const js = require('@eslint/js');
const globals = require('globals');
const typescript = require('typescript-eslint');

module.exports = [
  { ignores: ['.venv', '.tools', '**/dist', '**/testcam-recordings', 'tests/**/fixtures'] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ['**/*.{ts,cts,mts}'] })),
  { rules: { 'no-empty': ['error', { allowEmptyCatch: true }] } },
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
    rules: {
      // Playwright's fixtures must destructure their first argument, even to use none of it.
      'no-empty-pattern': ['error', { allowObjectPatternsAsParameters: true }],
      'no-unused-vars': ['error', { caughtErrors: 'none' }],
    },
  },
];
