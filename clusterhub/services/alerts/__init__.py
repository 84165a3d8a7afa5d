"""Telling people when a cluster goes wrong, and when it recovers."""
