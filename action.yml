name: krm-reloader
description: Check a Flux or Argo CD repository's stamps, and say on a pull request what it restarts.

inputs:
  arguments:
    description: Entries and flags for both repo check and repo plan, quoted as for a shell.
    default: ""
  check:
    description: With false, only plan. For a repository that commits no stamps.
    default: "true"
  fail-on:
    description: Also fail if the plan has a refusal (refused), or a refusal or a restart (restart).
    default: ""
  comment:
    description: The name of the comment that is kept. Give each use its own, or none for no comment.
    default: plan
  working-directory:
    description: A folder of the checkout.
    default: .
  token:
    description: A token that may write to pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
  # With -I, Python imports nothing from the pull request's files.
  - shell: bash
    run: |
      python3 -I -m venv "$RUNNER_TEMP/krm-reloader"
      "$RUNNER_TEMP/krm-reloader/bin/python" -I -m pip install --quiet \
        --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
  - id: report
    shell: bash
    working-directory: ${{ inputs.working-directory }}
    env:
      ARGUMENTS: ${{ inputs.arguments }}
      CHECK: ${{ inputs.check }}
      FAIL_ON: ${{ inputs.fail-on }}
      COMMENT: ${{ inputs.comment }}
      GH_TOKEN: ${{ inputs.token }}
    run: |
      "$RUNNER_TEMP/krm-reloader/bin/python" -I "$GITHUB_ACTION_PATH/scripts/action"
