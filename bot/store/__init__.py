"""The bot's records in Redis. No other part of `bot` talks to it."""
