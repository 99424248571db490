"""The report that rebuilds the simulations of Helmer et al. (2020)."""
