"""What the OpenAI and Anthropic clients share: both SDKs are built on the same base client."""
