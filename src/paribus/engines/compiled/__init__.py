"""Compiled loops for smooth models: links, the layers of a network, and Gaussian kernels."""
