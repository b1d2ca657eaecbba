"""Recognising credentials, and keeping them out of what is printed."""
