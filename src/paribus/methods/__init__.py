"""The methods, each written once against the engines' interface.

A method is a module, or a package whose `__init__` holds the public function. The other modules here are
what several methods share.
"""
