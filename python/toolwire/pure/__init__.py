"""The Rust core's twin in plain Python: the fallback, and the reference for differential tests."""
