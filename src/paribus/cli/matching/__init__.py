"""From a table of cells to the columns, types, levels and classes that the models were trained on."""
