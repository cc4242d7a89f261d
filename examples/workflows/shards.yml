# Shards record with a read-only token, and one job writes the comment.
name: Sharded tests
on:
  pull_request:
  push:
    branches: [main] # saves the baseline
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: npm ci && npx playwright install --with-deps chromium
      - uses: OWNER/testcam@v1
        with:
          run: npx playwright test --shard ${{ matrix.shard }}/4
          comment: never
  comment:
    if: always()
    needs: test
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: write # for git-previews
      pull-requests: write
    steps:
      - uses: OWNER/testcam/publish@v1
        with:
          git-previews: true
