name: passblame
description: Names the compiler pass in which a pull request makes something better or worse.
inputs:
  arguments:
    description: More arguments for `passblame compare`, quoted as in a shell.
    default: ""
  checkout:
    description: Set it to false if the workflow checks the repository out by itself.
    default: "true"
  name:
    description: Names the cache and the artifact. Each job of a matrix needs its own.
    default: passblame
  ccache-size:
    description: The most that ccache may keep.
    default: 2G
  python:
    description: Python 3.11 or later.
    default: python3
runs:
  using: composite
  steps:
    - name: Check out
      if: inputs.checkout == 'true'
      uses: actions/checkout@v5
      with:
        fetch-depth: 2
        submodules: recursive
        lfs: true
        persist-credentials: false
    - name: Install passblame
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: sh "$GITHUB_ACTION_PATH/bot/cli/actions/install.sh"
    # A cache cannot be overwritten, so each run has its own key and starts from the newest.
    - name: Restore the cache
      id: restore
      uses: actions/cache/restore@v4
      with:
        path: |
          ${{ runner.temp }}/passblame/cache/builds
          ${{ runner.temp }}/passblame/cache/ccache
        key: ${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}/${{ runner.arch }}/
    # Without -I, a project's own `compiler` folder would be imported in place of ours.
    # The runner reads two streams in no fixed order, and `stop-commands` needs an order.
    - name: Compare a pull request, or build a branch
      shell: bash
      env:
        PASSBLAME_HOME: ${{ runner.temp }}/passblame
        PASSBLAME_ARGUMENTS: ${{ inputs.arguments }}
        CCACHE_MAXSIZE: ${{ inputs.ccache-size }}
      run: |
        exec "$RUNNER_TEMP/passblame-venv/bin/python" -I -m bot.cli.actions check "$RUNNER_TEMP/passblame-report" 2>&1
    - name: Upload the report
      if: always() && steps.install.outcome == 'success' && github.event_name == 'pull_request'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/passblame-report
        if-no-files-found: ignore
        overwrite: true
    - name: Save the cache
      if: always() && steps.restore.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: |
          ${{ runner.temp }}/passblame/cache/builds
          ${{ runner.temp }}/passblame/cache/ccache
        key: ${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}
