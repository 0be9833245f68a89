"""Making a CUDA wheel's CPU code run without its CUDA libraries."""
