"""Cuts bytes into frames: server-sent events, bare JSON, and Bedrock's binary messages."""
