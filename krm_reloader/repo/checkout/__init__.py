"""Git, and the versions of a work tree that builds read.

- `git` asks Git, and `index` reads Git's list of files.
- `work_tree` holds the answers with which every run starts.
- `files` reads a file once, when it is first needed, with the line ends that Git would store.
- `listing` has the files of one version by path.
- `copies` has `Checkout`: one version of a work tree, copied to disk only as far as builds need.
- `search` finds the manifests that hold a word.
- `versions` makes a `Checkout` of the work tree or of a revision.
- `urls` decides which checkout a Git URL or a Flux source means.
"""
