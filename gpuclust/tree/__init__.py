"""Cutting, checking, ordering and converting a finished tree."""
