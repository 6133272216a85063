"""Gemini's Interactions wire."""
