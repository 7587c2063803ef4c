"""Priors: a potential of two neighbouring values, and the weights of the neighbours."""
