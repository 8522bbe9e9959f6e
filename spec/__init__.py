"""Makes this a package, so that the tests can import from the benchmark."""
