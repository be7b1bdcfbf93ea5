"""Tables, columns, features and grids, whatever container they come in."""
