"""Stamps in the values of a chart that Argo CD deploys."""
