"""Recorded histories of concurrent clients, and a check that they are linearizable."""
