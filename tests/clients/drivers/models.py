"""The model names that the drivers ask for. Frameworks choose features by name, so these are real ones."""

GPT = "gpt-4.1"
CLAUDE = "claude-haiku-4-5"
BEDROCK_CLAUDE = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
GEMINI = "gemini-2.5-flash"
