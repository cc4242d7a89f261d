name: testcam
description: Records your GUI tests and shows the failing seconds in the pull request.
branding:
  icon: video
  color: red

inputs:
  run:
    description: The script to record. It runs in one shell, as a `run:` step does.
    required: true
  shell:
    description: As a step's `shell`. The job's `defaults.run` does not apply.
    default: bash
  working-directory:
    description: Where the script runs.
    default: .
  image:
    description: Run the script in this image, made from testcam's. `build` builds testcam's own.
  api-level:
    description: Install, boot and record an Android emulator of this API level.
  system-image:
    description: The emulator's kind of image, such as google_apis, or its full SDK package name. By default, default.
  token:
    description: Writes the comment. The test command never gets it.
    default: ${{ github.token }}
  comment:
    description: When to comment on the pull request (always, failures or never).
    default: always
  to:
    description: Where to write (comment, or description for a section of the pull request's text).
    default: comment
  attachment-token:
    description: A user's token with write access, which gives the comment a real video player.
  git-previews:
    description: Store animated previews on a hidden git ref. Needs contents write access.
    default: "false"
  retention-days:
    description: How many days the artifacts are kept. 0 is the repository's setting.
    default: "14"
  matrix:
    description: Identifies this job in its matrix. Leave the default.
    default: ${{ toJSON(matrix) }}

  # The options of `testcam run`. An empty one falls back to TESTCAM_*, testcam.yaml, then its default.
  output-dir:
    description: Where each run creates its directory. By default, testcam-recordings.
  name:
    description: The run's name. By default, the job's or the program's name.
  target:
    description: What kind of screen to record. By default, x11.
  device:
    description: An Android serial, or a simulator's name or id. Several values go on several lines. By default, every one that is ready.
  avd:
    description: Boot this Android virtual device, and stop it afterwards.
  screen:
    description: The size of the private display. By default, 1280x1024.
  display:
    description: Record this X display instead of starting one.
  window:
    description: "Record one window: its id, or part of its title."
  window-manager:
    description: Run openbox and a D-Bus session bus on the display. By default, false.
  shared-screen:
    description: Make one recording of all parallel test workers. By default, false.
  browser-hooks:
    description: Watch browsers for their input, and record headless ones. By default, true.
  fps:
    description: The maximum frame rate. Frames are captured only on change. By default, 30.
  trim:
    description: Cut idle time. By default, true.
  speed:
    description: Playback speed. By default, 1.
  overlays:
    description: Draw input, captions and labels. By default, true.
  watermark:
    description: The text beside the elapsed time. By default, the commit.
  mask:
    description: Hide this rectangle of the screen. Several values go on several lines.
  mask-selector:
    description: Hide matching elements in browsers, wherever they move. Several values go on several lines.
  auto-mask:
    description: Hide revealed passwords, card numbers, one-time codes and secrets in browsers. By default, true.
  causes:
    description: Store page errors, failed requests and logged errors. By default, true.
  format:
    description: The video's format. Several values go on several lines. By default, mp4.
  resolution:
    description: Scale down until the short side fits. By default, original.
  bitrate:
    description: The maximum bitrate, in Mbit/s. By default, constant quality.
  keep:
    description: Keep every run, or only one that failed or had a failed attempt. By default, always.
  max-duration:
    description: End the recording after this long. The command keeps running. By default, 6h for run, 10m for start.
  max-size:
    description: The most disk space that a run's raw recordings may use. By default, 4GiB.
  junit:
    description: Read results from these JUnit files. Several values go on several lines.
  baseline:
    description: An earlier run to compare with. `auto` keeps the default branch's in the cache, `false` turns that off, and anything else is a run's directory.
    default: auto
  keep-take:
    description: Keep the raw recordings, for `testcam render`. By default, false.
  debug:
    description: Keep a scrubbed log of testcam's processes and hooks. By default, false.
  config:
    description: Read options from this file. By default, testcam.yaml.

outputs:
  exit-code:
    description: The script's exit status. Where only the outcome is known, 0 or 1.
    # The `exit-code` output is empty if the step was killed, and an expression would treat that as 0.
    value: ${{ steps.run.outputs.exit-code || (steps.run.outcome == 'success' && '0' || '1') }}
  folder:
    description: The run's directory on the runner.
    value: ${{ steps.prepare.outputs.run-directory }}
  artifact-url:
    description: The artifact that holds the run's directory.
    value: ${{ steps.bundle.outputs.artifact-url }}
  report-url:
    description: The player page.
    value: ${{ steps.report.outputs.artifact-url }}
  video-url:
    description: The main video.
    value: ${{ steps.video.outputs.artifact-url }}
  comment-url:
    description: The comment, or the pull request if its description was written.
    value: ${{ steps.publish.outputs.comment-url }}

runs:
  using: composite
  steps:
    - name: Install testcam
      id: install
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_INPUT_PURPOSE: run
        TESTCAM_INPUT_IMAGE: ${{ inputs.image }}
        TESTCAM_INPUT_API_LEVEL: ${{ inputs.api-level }}
        TESTCAM_INPUT_SYSTEM_IMAGE: ${{ inputs.system-image }}
        TESTCAM_OPTION_TARGET: ${{ inputs.target }}
        TESTCAM_OPTION_WINDOW_MANAGER: ${{ inputs.window-manager }}
      run: exec "$(command -v python3 || command -v python)" -I "$GITHUB_ACTION_PATH/entrypoint.py" action install

    - name: Look for a baseline
      id: baseline
      if: steps.install.outputs.python && inputs.baseline != 'false'
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_STEP_DIRECTORY: ${{ steps.install.outputs.step-directory }}
        TESTCAM_INPUT_BASELINE: ${{ inputs.baseline }}
        TESTCAM_INPUT_NAME: ${{ inputs.name }}
        TESTCAM_INPUT_RUN: ${{ inputs.run }}
        TESTCAM_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        TESTCAM_INPUT_MATRIX: ${{ inputs.matrix }}
        TESTCAM_INPUT_JOB_COUNT: ${{ strategy.job-total }}
      run: exec "$TESTCAM_INPUT_PYTHON" -I -m testcam.action baseline

    - name: Restore the baseline
      id: restore
      if: steps.baseline.outputs.key
      continue-on-error: true
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      env: { SEGMENT_DOWNLOAD_TIMEOUT_MINS: "1" }
      with:
        path: .testcam-baseline
        key: ${{ steps.baseline.outputs.key }}
        restore-keys: ${{ steps.baseline.outputs.restore-keys }}

    - name: Look for its other shards
      id: shards
      if: steps.restore.outputs.cache-matched-key
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_STEP_DIRECTORY: ${{ steps.install.outputs.step-directory }}
        TESTCAM_INPUT_MATCHED_KEY: ${{ steps.restore.outputs.cache-matched-key }}
      run: exec "$TESTCAM_INPUT_PYTHON" -I -m testcam.action shards

    # Repeated, because a composite action has no loops.
    - name: Restore another shard's baseline
      if: steps.shards.outputs.key-2
      continue-on-error: true
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      env: { SEGMENT_DOWNLOAD_TIMEOUT_MINS: "1" }
      with:
        path: .testcam-baseline
        key: ${{ steps.shards.outputs.key-2 }}

    - name: Restore another shard's baseline
      if: steps.shards.outputs.key-3
      continue-on-error: true
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      env: { SEGMENT_DOWNLOAD_TIMEOUT_MINS: "1" }
      with:
        path: .testcam-baseline
        key: ${{ steps.shards.outputs.key-3 }}

    - name: Restore another shard's baseline
      if: steps.shards.outputs.key-4
      continue-on-error: true
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      env: { SEGMENT_DOWNLOAD_TIMEOUT_MINS: "1" }
      with:
        path: .testcam-baseline
        key: ${{ steps.shards.outputs.key-4 }}

    - name: Run and record
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TESTCAM_INPUT_RUN: ${{ inputs.run }}
        TESTCAM_INPUT_SHELL: ${{ inputs.shell }}
        TESTCAM_INPUT_IMAGE: ${{ inputs.image }}
        TESTCAM_INPUT_API_LEVEL: ${{ inputs.api-level }}
        TESTCAM_INPUT_SYSTEM_IMAGE: ${{ inputs.system-image }}
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_STEP_DIRECTORY: ${{ steps.install.outputs.step-directory }}
        TESTCAM_OPTION_OUTPUT_DIR: ${{ inputs.output-dir }}
        TESTCAM_OPTION_NAME: ${{ inputs.name }}
        TESTCAM_OPTION_TARGET: ${{ inputs.target }}
        TESTCAM_OPTION_DEVICE: ${{ inputs.device }}
        TESTCAM_OPTION_AVD: ${{ inputs.avd }}
        TESTCAM_OPTION_SCREEN: ${{ inputs.screen }}
        TESTCAM_OPTION_DISPLAY: ${{ inputs.display }}
        TESTCAM_OPTION_WINDOW: ${{ inputs.window }}
        TESTCAM_OPTION_WINDOW_MANAGER: ${{ inputs.window-manager }}
        TESTCAM_OPTION_SHARED_SCREEN: ${{ inputs.shared-screen }}
        TESTCAM_OPTION_BROWSER_HOOKS: ${{ inputs.browser-hooks }}
        TESTCAM_OPTION_FPS: ${{ inputs.fps }}
        TESTCAM_OPTION_TRIM: ${{ inputs.trim }}
        TESTCAM_OPTION_SPEED: ${{ inputs.speed }}
        TESTCAM_OPTION_OVERLAYS: ${{ inputs.overlays }}
        TESTCAM_OPTION_WATERMARK: ${{ inputs.watermark }}
        TESTCAM_OPTION_MASK: ${{ inputs.mask }}
        TESTCAM_OPTION_MASK_SELECTOR: ${{ inputs.mask-selector }}
        TESTCAM_OPTION_AUTO_MASK: ${{ inputs.auto-mask }}
        TESTCAM_OPTION_CAUSES: ${{ inputs.causes }}
        TESTCAM_OPTION_FORMAT: ${{ inputs.format }}
        TESTCAM_OPTION_RESOLUTION: ${{ inputs.resolution }}
        TESTCAM_OPTION_BITRATE: ${{ inputs.bitrate }}
        TESTCAM_OPTION_KEEP: ${{ inputs.keep }}
        TESTCAM_OPTION_MAX_DURATION: ${{ inputs.max-duration }}
        TESTCAM_OPTION_MAX_SIZE: ${{ inputs.max-size }}
        TESTCAM_OPTION_JUNIT: ${{ inputs.junit }}
        TESTCAM_OPTION_BASELINE: ${{ inputs.baseline }}
        TESTCAM_OPTION_KEEP_TAKE: ${{ inputs.keep-take }}
        TESTCAM_OPTION_DEBUG: ${{ inputs.debug }}
        TESTCAM_OPTION_CONFIG: ${{ inputs.config }}
      # `exec` lets the signals of a cancellation reach the tests. The step directory is set only if
      # the install step could run Python.
      run: |
        if [ -n "$TESTCAM_INPUT_STEP_DIRECTORY" ]; then
          exec "$(command -v python3 || command -v python)" -I "$GITHUB_ACTION_PATH/entrypoint.py" action run
        fi
        echo "::warning title=testcam::This job has no Python 3.9 or later, so the script runs unrecorded."
        script=$RUNNER_TEMP/testcam-script-$$
        printf '%s\n' "$TESTCAM_INPUT_RUN" > "$script"
        case ${TESTCAM_INPUT_SHELL:-bash} in
          bash) shell='bash --noprofile --norc -eo pipefail {0}' ;;
          sh) shell='sh -e {0}' ;;
          *'{0}'*) shell=$TESTCAM_INPUT_SHELL ;;
          *) echo "::error title=testcam::Without Python, shell must be bash, sh or a command with {0}."; exit 2 ;;
        esac
        read -ra shell_command <<< "$shell"
        unset "${!TESTCAM_INPUT_@}" "${!TESTCAM_OPTION_@}"
        mkdir "$script.bin"
        echo '#!/bin/sh' > "$script.bin/testcam"
        chmod +x "$script.bin/testcam"
        PATH=$script.bin:$PATH exec "${shell_command[@]//'{0}'/$script}"

    - name: Finish the render
      id: prepare
      if: always() && steps.install.outputs.python
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_STEP_DIRECTORY: ${{ steps.install.outputs.step-directory }}
        TESTCAM_INPUT_MATRIX: ${{ inputs.matrix }}
        TESTCAM_INPUT_NAME: ${{ inputs.name }}
        TESTCAM_INPUT_EXIT_CODE: ${{ steps.run.outputs.exit-code }}
        TESTCAM_INPUT_OUTCOME: ${{ steps.run.outcome }}
      run: exec "$TESTCAM_INPUT_PYTHON" -I -m testcam.action prepare-upload

    - name: Upload the report
      id: report
      if: always() && steps.prepare.outputs.report
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        path: ${{ steps.prepare.outputs.report }}
        archive: false
        retention-days: ${{ inputs.retention-days }}

    - name: Upload the video
      id: video
      if: always() && steps.prepare.outputs.video
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        path: ${{ steps.prepare.outputs.video }}
        archive: false
        retention-days: ${{ inputs.retention-days }}

    - name: Upload the run directory
      id: bundle
      if: always() && steps.prepare.outputs.bundle
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        # The report and the video are excluded if their own uploads succeeded.
        path: |
          ${{ steps.prepare.outputs.bundle }}
          ${{ steps.report.outputs.artifact-url && steps.prepare.outputs.exclude-report }}
          ${{ steps.video.outputs.artifact-url && steps.prepare.outputs.exclude-video }}
        name: ${{ steps.prepare.outputs.bundle-name }}
        compression-level: 1
        retention-days: ${{ inputs.retention-days }}

    - name: Publish
      id: publish
      if: always() && steps.prepare.outputs.bundle
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_TOKEN: ${{ inputs.token }}
        TESTCAM_ATTACHMENT_TOKEN: ${{ inputs.attachment-token }}
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_COMMENT: ${{ inputs.comment }}
        TESTCAM_INPUT_TO: ${{ inputs.to }}
        TESTCAM_INPUT_GIT_PREVIEWS: ${{ inputs.git-previews }}
        TESTCAM_INPUT_RETENTION_DAYS: ${{ inputs.retention-days }}
        TESTCAM_INPUT_BUNDLE: ${{ steps.prepare.outputs.bundle }}
        TESTCAM_INPUT_REPORT_URL: ${{ steps.report.outputs.artifact-url }}
        TESTCAM_INPUT_VIDEO_URL: ${{ steps.video.outputs.artifact-url }}
        TESTCAM_INPUT_BUNDLE_URL: ${{ steps.bundle.outputs.artifact-url }}
      run: exec "$TESTCAM_INPUT_PYTHON" -I -m testcam.action publish

    - name: Save the baseline
      if: always() && steps.prepare.outputs.baseline-key
      continue-on-error: true
      uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: .testcam-baseline
        key: ${{ steps.prepare.outputs.baseline-key }}

    - name: Remove the baseline from the workspace
      if: always() && steps.prepare.outputs.baseline-key
      continue-on-error: true
      shell: bash
      run: rm -rf -- "$GITHUB_WORKSPACE/.testcam-baseline"
