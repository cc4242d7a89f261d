# Comments on pull requests from forks, after "Sharded tests" has recorded them.
# It checks nothing out and runs none of the fork's code.
name: Publish recordings
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [Sharded tests]
    types: [completed]
permissions:
  actions: read
  pull-requests: write
jobs:
  comment:
    if: github.event.workflow_run.head_repository.full_name != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/testcam/publish@v1
