name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    # Debian, because Ubuntu's Chromium is a snap.
    container:
      image: debian:trixie # zizmor: ignore[unpinned-images]
      # The tests run act in a network namespace of its own.
      options: --init --cap-add SYS_ADMIN --cap-add NET_ADMIN --security-opt apparmor=unconfined
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        suite: [default, extended]
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git python3 python3-venv
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # With it, scripts/setup installs its pinned act, actionlint and zizmor. In a workflow, a
      # test that lacks one of them fails.
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          micromamba-version: 2.3.3-0
          init-shell: none
      - if: matrix.suite == 'default'
        run: .ci/run
      - if: matrix.suite == 'extended'
        run: scripts/test -m extended
      - name: The oldest supported test runners
        if: matrix.suite == 'extended'
        run: PATH=$PWD/.venv/bin:$PATH python .github/oldest_runners.py
