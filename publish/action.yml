name: testcam publish
description: Uploads and publishes local recordings, or merges a workflow run's into one comment.

inputs:
  path:
    description: Run directories, or directories that contain them, one on each line. Without it, the artifacts of this workflow run are merged, or under workflow_run those of the run that ended.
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

outputs:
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
        TESTCAM_INPUT_PURPOSE: publish
      run: exec "$(command -v python3 || command -v python)" -I "$GITHUB_ACTION_PATH/../entrypoint.py" action install

    - name: Finish the render
      id: prepare
      if: always() && steps.install.outputs.python && inputs.path
      continue-on-error: true
      shell: bash
      env:
        TESTCAM_INPUT_PYTHON: ${{ steps.install.outputs.python }}
        TESTCAM_INPUT_STEP_DIRECTORY: ${{ steps.install.outputs.step-directory }}
        TESTCAM_INPUT_MATRIX: ${{ inputs.matrix }}
        TESTCAM_INPUT_PATH: ${{ inputs.path }}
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
      if: always() && steps.install.outputs.python && (steps.prepare.outputs.bundle || !inputs.path)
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
