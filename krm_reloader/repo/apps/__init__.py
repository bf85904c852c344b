"""The model of an app, the walk from the root apps, and the clusters that apps deploy to."""
