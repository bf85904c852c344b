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
  always-comment:
    description: With false, post no comment when nothing restarts and there is no warning.
    default: "true"
  commit-stamps:
    description: With true, commit stale stamps to the pull request's branch, unless it is in a fork.
    default: "false"
  allow-hosts:
    description: The hosts that charts may be fetched from, separated by spaces or line breaks.
    default: ""
  cache:
    description: With true, keep charts and builds between runs. Whoever can read the repository can read them.
    default: "false"
  working-directory:
    description: A folder of the checkout.
    default: .
  token:
    description: A token that may write to pull requests and, for commit-stamps, to contents.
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
  - id: cache
    shell: bash
    working-directory: ${{ inputs.working-directory }}
    env:
      ARGUMENTS: ${{ inputs.arguments }}
    run: |
      "$RUNNER_TEMP/krm-reloader/bin/python" -I "$GITHUB_ACTION_PATH/scripts/action" cache
  # A saved cache cannot be changed, so each run has a new key and restores the newest cache.
  - if: inputs.cache == 'true'
    uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
    with:
      path: ${{ steps.cache.outputs.folder }}
      key: ${{ steps.cache.outputs.prefix }}${{ github.run_id }}-${{ github.run_attempt }}
      restore-keys: ${{ steps.cache.outputs.prefix }}
  - id: report
    shell: bash
    working-directory: ${{ inputs.working-directory }}
    env:
      ARGUMENTS: ${{ inputs.arguments }}
      ALLOW_HOSTS: ${{ inputs.allow-hosts }}
      CHECK: ${{ inputs.check }}
      FAIL_ON: ${{ inputs.fail-on }}
      COMMENT: ${{ inputs.comment }}
      ALWAYS_COMMENT: ${{ inputs.always-comment }}
      COMMIT_STAMPS: ${{ inputs.commit-stamps }}
      KRM_RELOADER_CACHE: ${{ steps.cache.outputs.folder }}
      GH_TOKEN: ${{ inputs.token }}
    run: |
      "$RUNNER_TEMP/krm-reloader/bin/python" -I "$GITHUB_ACTION_PATH/scripts/action"
  - if: ${{ !cancelled() && inputs.cache == 'true' && steps.cache.outputs.save == 'true' }}
    uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
    with:
      path: ${{ steps.cache.outputs.folder }}
      key: ${{ steps.cache.outputs.prefix }}${{ github.run_id }}-${{ github.run_attempt }}
