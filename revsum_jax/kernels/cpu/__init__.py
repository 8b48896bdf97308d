"""The native CPU back end: C++ kernels in `cpp/`, and their gradients for JAX."""
