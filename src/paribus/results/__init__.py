"""What the methods return: frozen, picklable and free of the model."""
