"""The jobs of the `look` module, one in each file. A node is sent, and compiles, only what its job imports."""
