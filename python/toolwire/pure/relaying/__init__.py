"""Bytes in, bytes out, for a client that only appends deltas."""
