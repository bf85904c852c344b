# A workload and its config are often in different files, so a hook reads whole folders (its
# `args`) and not just the changed files. It always runs, since deleting a file can move a stamp.
- id: krm-reloader-stamp
  name: krm-reloader stamp
  description: Write the hash of each workload's ConfigMaps and Secrets in its pod template.
  language: python
  entry: krm-reloader stamp --in-place
  args: [.]
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: krm-reloader-check
  name: krm-reloader check
  description: Fail when a stamp is missing or stale.
  language: python
  entry: krm-reloader check
  args: [.]
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
# The `repo` hooks fetch charts only from hosts in their `args`: [--allow-host=charts.example.com].
- id: krm-reloader-repo-stamp
  name: krm-reloader repo stamp
  description: Write the stamps of every app of a Flux or Argo CD repository.
  language: python
  entry: krm-reloader repo stamp --require-added
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: krm-reloader-repo-check
  name: krm-reloader repo check
  description: Fail when repo stamp would change a file.
  language: python
  entry: krm-reloader repo check --require-added
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
