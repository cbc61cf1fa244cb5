name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        job: [quick, slow]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # .ci/apidiff needs the released commit
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache-dependency-path: |
            go.sum
            fleet/go.sum
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The job is not root, so .ci/run could not install Chromium with apt-get. The image has Chrome.
      - name: Choose the browser
        run: |
          browser=$(command -v google-chrome)
          echo "TFRUN_TEST_BROWSER=$browser" >>"$GITHUB_ENV"
      # Ubuntu restricts them, and the tests of full disks and of other users need them.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.job }}
