"""Where the indexes are kept. Apart from the database, so that asking does not load SQLite."""

import os


def index_folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.abspath(os.path.join(home, "tenbri"))
