"""Makes slim builds: the CPU part of a CUDA wheel, with small stubs instead of its CUDA libraries."""
