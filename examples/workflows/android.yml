# Boots an emulator, and records the instrumented tests with their touches.
name: Android tests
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
      # The runner's own Java may be too new for the project's Gradle.
      - uses: actions/setup-java@be666c2fcd27ec809703dec50e508c2fdc7f6654 # v5.2.0
        with:
          distribution: temurin
          java-version: 17
      - uses: OWNER/testcam@v1
        with:
          api-level: 35
          run: ./gradlew connectedCheck
