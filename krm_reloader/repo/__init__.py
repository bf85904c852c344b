"""Find the apps of a Git checkout, build them as their controllers do, and write stamps back.

Each part imports only the parts above it:

    checkout/      Git, and private copies of the work tree and its revisions
    locations/     the places in a checkout where stamps are committed, one class for each
    apps/          the model of an app, the walk from the roots, and clusters
    flux/ argocd/  how each controller finds and builds its apps
    repository.py  a work tree that is opened for one command
    locks.py       what belongs in a cluster's lock
    rotation/      the two patches of `followRotation`; start at `rotation/decide.py`
    stamps/        `repo stamp` and `repo check`; start at `stamps/run.py`
    explain.py render.py plan/   the commands that report on the same run
    adopt/         `repo init` and `repo unstamp`
"""
