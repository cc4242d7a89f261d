name: Self-test
on:
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  failure:
    name: A failing suite fails the step and gets a clip
    runs-on: ubuntu-latest
    permissions:
      contents: write # previews on a hidden ref
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: scripts/setup demo
      - id: shop
        uses: ./
        continue-on-error: true
        with:
          name: shop (fails on purpose)
          run: .venv/bin/pytest -c /dev/null --rootdir examples/shop examples/shop
          screen: 1024x576
          git-previews: true
      - env:
          CODE: ${{ steps.shop.outputs.exit-code }}
          RUN_DIRECTORY: ${{ steps.shop.outputs.folder }}
        run: test "$CODE" = 1 && test -s "$RUN_DIRECTORY/clips/test_coupon.mp4"

  cypress:
    name: A real Cypress gets its chapters, steps, clicks and clip
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        browser: [electron, chrome]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-node@53b83947a5a98c8d113130e565377fae1a50d02f # v6.3.0
        with:
          node-version: 24
      - name: Install Cypress, whose binary is not in its package
        run: |
          npm install --prefix "$RUNNER_TEMP/cypress" --ignore-scripts cypress@16.7.0
          "$RUNNER_TEMP/cypress/node_modules/.bin/cypress" install
      - id: desk
        uses: ./
        continue-on-error: true
        env:
          RUN_IN: ${{ matrix.browser }}
        with:
          name: cypress (fails on purpose)
          comment: never
          run: '"$RUNNER_TEMP/cypress/node_modules/.bin/cypress" run --project examples/cypress --browser "$RUN_IN"'
      - env:
          CODE: ${{ steps.desk.outputs.exit-code }}
          RUN_DIRECTORY: ${{ steps.desk.outputs.folder }}
        run: |
          test "$CODE" = 1
          cd "$RUN_DIRECTORY"
          jq -e '.recordings[0] | (.events | any(.kind == "click")) and [.chapters[].status] == ["passed", "failed"]' manifest.json
          jq -e '.recordings[0].chapters[1]
            | .steps[-1].title == "Expect #status to have text" and .steps[-1].failed
              and .location.file == "examples/cypress/desk.cy.js" and (.causes | any(.text == "503 /api/assign"))' manifest.json
          test -s "$(jq -r '.recordings[0].chapters[1].clip' manifest.json)"
          test -z "$(grep -rl 'correct horse' .)"

  image:
    name: The script runs in the image
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./
        with:
          image: build
          window-manager: true
          comment: never
          run: test -x /opt/testcam/bin/python && test "$USERNAME$HOMEPAGE_URL$PATH_PREFIX" = abc
        env: { USERNAME: a, HOMEPAGE_URL: b, PATH_PREFIX: c }
      - run: test "$(docker image inspect --format '{{.Size}}' testcam-action)" -le 600000000

  baseline:
    name: A run on main saves a baseline, and a pull request looks for it
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: record
        uses: ./
        with:
          run: testcam mark one --status passed
          comment: never
      - run: test ! -e .testcam-baseline
      - if: github.event_name == 'pull_request'
        env:
          RUN_DIRECTORY: ${{ steps.record.outputs.folder }}
        run: jq -e '.baseline.branch == "main" and all(.warnings[]; .code != "bad-baseline")' "$RUN_DIRECTORY/manifest.json"

  parts:
    name: setup and publish work alone
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./setup
      - run: testcam run -- true
      - id: publish
        uses: ./publish
        with:
          path: testcam-recordings
          comment: never
      - env:
          URL: ${{ steps.publish.outputs.report-url }}
        run: test -n "$URL"

  elsewhere:
    name: The script runs unrecorded
    strategy:
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./
        with:
          run: echo ran > ran.txt
      - run: cat ran.txt
      - id: pwsh
        uses: ./
        continue-on-error: true
        with:
          shell: pwsh
          run: testcam mark one; python -c 'exit(5)'
      - if: steps.pwsh.outputs.exit-code != 5
        run: exit 1

  no-pip:
    name: It installs with no pip and no root
    runs-on: ubuntu-latest
    container:
      # Like Playwright's image, this one has a Python without pip. It also lacks Xvfb.
      image: node:24-trixie # zizmor: ignore[unpinned-images]
      options: --user 1001
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: record
        uses: ./
        with:
          comment: never
          run: test -n "$TESTCAM_MARKS"
      - if: "!steps.record.outputs.artifact-url"
        run: exit 1

  pythons:
    name: It installs whatever the job's Python
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Python that is too old, one that is too new for some wheels, and one on an Intel Mac.
          - { os: ubuntu-latest, python: "3.9" }
          - { os: ubuntu-latest, python: "3.15" }
          - { os: macos-15-intel, python: "3.13" }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Make an environment with uv, which has no pip
        env:
          VERSION: ${{ matrix.python }}
        run: |
          pipx run uv venv --python "$VERSION" "$RUNNER_TEMP/job"
          echo "$RUNNER_TEMP/job/bin" >> "$GITHUB_PATH"
      - uses: ./setup
      - run: testcam --version

  together:
    name: Jobs write together
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # the only permission that the README requires
    strategy:
      matrix:
        to: [comment, description]
        leg: [1, 2, 3]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./
        with:
          name: together
          to: ${{ matrix.to }}
          run: "true"

  one-comment:
    name: There is one comment, and no job is lost
    needs: [together, failure]
    runs-on: ubuntu-latest
    permissions:
      pull-requests: read # the comments
    env:
      GH_TOKEN: ${{ github.token }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      - run: |
          gh api --paginate "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" \
            --jq '.[].body | select(startswith("<!-- testcam -->"))' > comment
          gh api "repos/$GITHUB_REPOSITORY/pulls/$NUMBER" --jq .body > description
          test "$(grep -c '<!-- testcam -->' comment)" = 1
          for to in comment description; do test "$(grep -c "together ($to" "$to")" = 3; done

  merge:
    name: The uploads can be merged
    needs: [parts, image]
    runs-on: ubuntu-latest
    permissions:
      actions: read # the artifacts
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./publish
        with:
          comment: never
      - name: No zip repeats its report, and each lasts 14 days
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run download "$GITHUB_RUN_ID" --pattern 'testcam-*-????????' --dir zips
          test -n "$(find zips -name manifest.json)"
          test -z "$(find zips -name report.html)"
          gh api "repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/artifacts" | jq -e \
            '.artifacts | all((.expires_at | fromdate) - (.created_at | fromdate) < 15 * 86400)'

  # These two jobs must fail, so they run only on `workflow_dispatch`. `cancels` checks their results.
  fail-fast:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    strategy:
      matrix:
        seconds: [90, 600, 601]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./
        env:
          WAIT: ${{ matrix.seconds }}
        with:
          name: fast
          comment: never
          run: sleep "$WAIT"; false

  container-timeout:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container: node:24-trixie # zizmor: ignore[unpinned-images]
    timeout-minutes: 4
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: apt-get update -qq && apt-get install -y -qq x11-apps
      - uses: ./
        with:
          name: hang
          comment: never
          run: xclock -update 1

  cancels:
    name: A cancel leaves a video, and is no failure
    if: always() && github.event_name == 'workflow_dispatch'
    needs: [fail-fast, container-timeout]
    runs-on: ubuntu-latest
    permissions:
      actions: read # the artifacts
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./setup
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh run download "$GITHUB_RUN_ID" --pattern 'testcam-*-????????' --dir zips
          testcam publish --dry-run zips/testcam-fast-* | grep '1 of 3 runs failed, 2 cancelled'
          jq -e '.cancelled and .recordings[0].duration_s > 0' zips/testcam-hang-*/*/manifest.json

  gate:
    if: always()
    needs: [failure, cypress, image, baseline, parts, elsewhere, no-pip, pythons, together, one-comment, merge, cancels]
    runs-on: ubuntu-latest
    steps:
      - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
