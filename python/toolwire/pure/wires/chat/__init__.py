"""OpenAI's Chat Completions wire."""
