"""Credentials and endpoints, for scans and archives alike, from where each provider's own tools take them.

No library of a provider is imported until it is needed.
"""
