"""A whole plant on this machine, with no container engine: for `make up` and the tests."""
