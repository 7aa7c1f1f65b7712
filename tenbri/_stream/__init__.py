"""The stream API. Sync and async methods share one engine, and differ only in how they wait."""

from .asynchronous import AsyncTenbri
from .synchronous import Tenbri

__all__ = ["AsyncTenbri", "Tenbri"]
