"""Threads, progress bars, compilation and size limits."""
