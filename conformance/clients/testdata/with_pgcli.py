"""Refreshes pgcli's completions as it does on connecting, and asks for some."""
import os
from urllib.parse import urlparse

from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgcompleter import PGCompleter
from pgcli.pgexecute import PGExecute
from prompt_toolkit.document import Document

url = urlparse(os.environ["DATABASE_URL"])
executor = PGExecute(url.path[1:], url.username, "", url.hostname, url.port)
completer = PGCompleter(smart_completion=True)
for refresh in CompletionRefresher.refreshers.values():
    refresh(completer, executor)

for typed in ["SELECT * FROM shop.cus", "SELECT * FROM shop.orders WHERE pri", "SELECT * FROM shop.orders o JOIN shop.customers c ON ", "SELECT * FROM bes", "SELECT pg_catalog.pg_size_pre"]:
    print(next(iter(completer.get_completions(Document(typed), None))).text)
