"""Compiled code. It imports nothing from beside this folder, on whose contents its cache is keyed."""
