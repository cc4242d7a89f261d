name: testcam setup
description: Puts testcam on the PATH, for recordings made inside another action or across steps.

inputs:
  window-manager:
    description: Also install openbox and D-Bus.

runs:
  using: composite
  steps:
    - name: Install testcam
      shell: bash
      env:
        TESTCAM_INPUT_PURPOSE: setup
        TESTCAM_OPTION_WINDOW_MANAGER: ${{ inputs.window-manager }}
      run: exec "$(command -v python3 || command -v python)" -I "$GITHUB_ACTION_PATH/../entrypoint.py" action install
