"""Turns arguments into a request, or an error. What depends on the shape is compiled, since every call needs it."""
