# A Qt or Tk suite. Each pytest-xdist worker gets a screen of its own.
name: GUI tests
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
      - run: python3 -m venv .venv && .venv/bin/pip install -r requirements.txt
      - uses: OWNER/testcam@v1
        with:
          run: .venv/bin/pytest -n 2
          git-previews: true
