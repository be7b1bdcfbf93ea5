"""Where a curve should not be trusted, and what shape it has."""
