"""Choose the stamps that go in the values of the charts that Argo CD deploys.

`needs` works out the stamps of each chart's values paths, `readers` finds a file that is right for
every app that reads the file, and `choose` does both for a repository. `choice` has the result.
"""
