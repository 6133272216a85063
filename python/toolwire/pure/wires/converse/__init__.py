"""Bedrock's Converse wire."""
