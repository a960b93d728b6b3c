"""One stub for each build of the kernels. They differ only in the flags in setup.py."""
