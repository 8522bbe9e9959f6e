"""Lamina's versioned tables, with rows as Arrow data. `lamina.spark` adds a Spark data source."""

from lamina._commit import Commit, Erasure
from lamina._database import Database
from lamina._errors import Error
from lamina._notifier import Notifier
from lamina._scan import Scan
from lamina._transaction import Counts, Transaction

__all__ = ["Commit", "Counts", "Database", "Erasure", "Error", "Notifier", "Scan", "Transaction"]
