"""What kernels are built from: the compiler, arrays, vectors, BLAS and least squares."""
