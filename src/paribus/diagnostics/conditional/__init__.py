"""Quick models of one feature given the others: a linear regression, and a tree for what that leaves."""
