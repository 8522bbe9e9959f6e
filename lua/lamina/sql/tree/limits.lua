---The limits on a statement, which docs/limits.md lists.
return {
  STATEMENT_BYTES = 16 * 1024 * 1024,
  NESTING = 100,
  DEPTH = 1000,
  COMPOUND_PARTS = 500,
  MERGE_CLAUSES = 100,
  JOINED_TABLES = 64,
  PARAMETERS = 32766,
  LIST = 2000,
  TABLE_COLUMNS = 4096,
  PROPERTIES = 4096,
}
