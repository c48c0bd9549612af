name: passblame
description: Names the compiler pass in which a pull request makes something better or worse.
inputs:
  arguments:
    description: More arguments for `passblame compare`, quoted as in a shell.
    default: ""
  checkout:
    description: Set it to false if the workflow checks the repository out by itself.
    default: "true"
  token:
    description: Reads the repository, its submodules and its LFS files. No build sees it.
    default: ${{ github.token }}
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
        token: ${{ inputs.token }}
        persist-credentials: false
    - name: Install passblame
      id: install
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        echo "home=$RUNNER_TEMP/passblame" >> "$GITHUB_OUTPUT"
        sh "$GITHUB_ACTION_PATH/bot/cli/actions/install.sh"
    # This is a step of its own, so that the token is gone before any of the change's code runs.
    - name: Fetch what the base needs
      shell: bash
      env:
        PASSBLAME_HOME: ${{ steps.install.outputs.home }}
        PASSBLAME_ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        exec "$RUNNER_TEMP/passblame-venv/bin/python" -I -m bot.cli.actions fetch "$RUNNER_TEMP/passblame-report" 2>&1
    # In a container, the runner translates only a path with which a value begins. So these come
    # from a step that ran inside.
    # A cache cannot be overwritten, so each run has its own key and starts from the newest.
    - name: Restore the cache
      id: restore
      uses: actions/cache/restore@v5
      with:
        path: |
          ${{ steps.install.outputs.home }}/cache/builds
          ${{ steps.install.outputs.home }}/cache/ccache
        key: ${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}/${{ runner.arch }}/
    # Without -I, a project's own `compiler` folder would be imported in place of ours.
    # The runner reads two streams in no fixed order, and `stop-commands` needs an order.
    - name: Compare a change, or build a branch
      shell: bash
      env:
        PASSBLAME_HOME: ${{ steps.install.outputs.home }}
        PASSBLAME_ARGUMENTS: ${{ inputs.arguments }}
        CCACHE_MAXSIZE: ${{ inputs.ccache-size }}
      run: |
        exec "$RUNNER_TEMP/passblame-venv/bin/python" -I -m bot.cli.actions check "$RUNNER_TEMP/passblame-report" 2>&1
    - name: Upload the report
      if: always() && steps.install.outcome == 'success'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/passblame-report
        if-no-files-found: ignore
        overwrite: true
    - name: Save the cache
      if: always() && steps.restore.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: |
          ${{ steps.install.outputs.home }}/cache/builds
          ${{ steps.install.outputs.home }}/cache/ccache
        key: ${{ inputs.name }}/${{ runner.arch }}/${{ github.run_id }}-${{ github.run_attempt }}
