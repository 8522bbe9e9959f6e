"""Reads and writes Lamina's versioned tables as Arrow data. `lamina.spark` adds a Spark data source."""

from lamina._commit import Commit
from lamina._database import Database
from lamina._errors import Error
from lamina._scan import Scan

__all__ = ["Commit", "Database", "Error", "Scan"]
