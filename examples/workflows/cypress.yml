name: Cypress
on:
  pull_request:
  push:
    branches: [main] # saves the baseline
permissions:
  contents: write # for git-previews; without them, read is enough
  pull-requests: write
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: npm ci
      - uses: OWNER/testcam@v1
        with:
          run: npx cypress run
          git-previews: true
