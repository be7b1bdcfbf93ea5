"""One file a method, each written against the engine interface."""
