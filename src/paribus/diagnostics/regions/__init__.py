"""Where a feature acts differently: `splits` searches its ICE curves, and `rules` holds what is found."""
