"""Tests for your own `Store`."""

from ._contract import StoreContract

__all__ = ["StoreContract"]
