"""An index that is open and up to date. If it turns out to be wrong, it is built again."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tenbri._format.values import MAX_INTEGER
from tenbri._keys.floor import Floor
from tenbri._log.read.verifier import Progress
from tenbri._stores.protocol import Store
from tenbri.errors import StoreUnavailableError

from . import database
from .lines import StaleError
from .loading import HelperError
from .update import PrunedError, Update


class Index:
    """`db` and `update` are replaced by a rebuilding, so do not keep them."""

    db: sqlite3.Connection
    update: Update

    def __init__(
        self, store: Store, pin: str | None, floor: Floor | None, progress: Progress | None
    ) -> None:
        self.store, self._pin, self._floor, self._progress = store, pin, floor, progress
        self._changed = f"{store.url} changed while it was being read"
        self.most = MAX_INTEGER
        """No entry past this seq counts."""
        self._refresh(afresh=False)

    @property
    def size(self) -> int:
        return min(self.update.size, self.most)

    def value(self, sql: str, *values: object) -> Any:
        return (self.db.execute(sql, values).fetchone() or [None])[0]

    def retried[T](self, read: Callable[[], T]) -> T:
        return next(self.again_if_stale(lambda: [read()]))

    def again_if_stale[T](self, read: Callable[[], Iterable[T]]) -> Iterator[T]:
        for is_last in (False, True):
            try:
                yield from read()
                return
            except (StaleError, sqlite3.DatabaseError) as error:
                if is_last:
                    raise StoreUnavailableError(self._changed) from error
                if not isinstance(error, StaleError):
                    database.discard(database.cache_path(self.store.url))
            self.db.close()
            self._refresh(afresh=True)

    def _refresh(self, *, afresh: bool) -> None:
        """Update the cached index; if it is damaged, a new one; failing that, a temporary one."""
        path = database.cache_path(self.store.url)
        scratch: str | None = os.path.dirname(path)
        for file in (path, path, None):
            db = None
            try:
                db = database.connect(file)
                update = Update(db, self.store, self._pin, self._progress)
                update.run(self._floor, afresh=afresh, scratch=file and scratch)
                self.db, self.update, db = db, update, None
                return
            except HelperError:
                scratch = None
            except PrunedError:
                if file is None:
                    raise StoreUnavailableError(self._changed) from None
                database.discard(file)
            except StaleError:
                if file is None:
                    raise StoreUnavailableError(self._changed) from None
            except (OSError, sqlite3.Error) as error:
                if file is None:
                    message = f"cannot index {self.store.url}: {error}"
                    raise StoreUnavailableError(message) from error
                if type(error) is sqlite3.DatabaseError:
                    database.discard(file)
            finally:
                if db is not None:
                    db.close()
