name: Real devices
on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"
permissions:
  contents: read
jobs:
  android:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        api-level: [33, 35, 37]
        include:
          - api-level: 36
            system-image: google_apis
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: record
        uses: ./
        with:
          api-level: ${{ matrix.api-level }}
          system-image: ${{ matrix.system-image }}
          comment: never
          # So that only the device can change the frames.
          overlays: false
          watermark: false
          run: |
            test "$(adb shell settings get global animator_duration_scale | tr -d '\r')" = 0
            test "$(stat -c %A /dev/kvm | cut -c 8-)" = ---
            adb shell am start -W -a android.settings.SETTINGS
            for _ in 1 2 3; do sleep 3; adb shell input tap 500 1200; sleep 1; adb shell input keyevent BACK; done
      - env:
          RUN_DIRECTORY: ${{ steps.record.outputs.folder }}
        run: |
          jq -e '.recordings[0].events | any(.kind == "click") and any(.label == "Back")' "$RUN_DIRECTORY/manifest.json"
          "$RUNNER_TEMP/testcam/venv/bin/python" .github/check_video_changes.py "$RUN_DIRECTORY"

  apple:
    runs-on: macos-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [ios, macos]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: xcrun simctl bootstatus "$(xcrun simctl list devices available --json | jq -r '[.devices[][] | select(.name | startswith("iPhone"))][0].udid')" -b
      - id: record
        uses: ./
        with:
          target: ${{ matrix.target }}
          comment: never
          overlays: false
          watermark: false
          run: |
            sleep 2
            open -a Simulator
            xcrun simctl launch booted com.apple.Preferences
            sleep 8
      - env:
          RUN_DIRECTORY: ${{ steps.record.outputs.folder }}
        run: |
          "$RUNNER_TEMP/testcam/venv/bin/python" .github/check_video_changes.py "$RUN_DIRECTORY"
