# Headless or headed Chromium, with no change to the suite.
name: Playwright
on:
  pull_request:
  push:
    branches: [main] # saves the baseline
permissions:
  contents: read
  pull-requests: write
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: npm ci && npx playwright install --with-deps chromium
      - uses: OWNER/testcam@v1
        with:
          run: npx playwright test --project chromium
