name: passblame comment
description: Posts the report of a passblame run on its pull request. It is for `workflow_run`.
inputs:
  name:
    description: The `name` that the comparing job was given.
    default: passblame
  python:
    description: Python 3.11 or later.
    default: python3
runs:
  using: composite
  steps:
    - name: Install passblame
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: sh "$GITHUB_ACTION_PATH/../bot/cli/actions/install.sh"
    # Unlike `name`, a pattern may match nothing: a run can end before it has a report.
    - name: Download the report
      if: github.event_name == 'workflow_run'
      uses: actions/download-artifact@v7
      with:
        pattern: ${{ inputs.name }}
        merge-multiple: true
        path: ${{ runner.temp }}/passblame-reports/${{ inputs.name }}
        run-id: ${{ github.event.workflow_run.id }}
        github-token: ${{ github.token }}
    - name: Post or update the comment
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
        PASSBLAME_NAME: ${{ inputs.name }}
      run: |
        exec "$RUNNER_TEMP/passblame-venv/bin/python" -I -m bot.cli.actions comment "$RUNNER_TEMP/passblame-reports/$PASSBLAME_NAME" 2>&1
