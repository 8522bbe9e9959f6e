-- The report's lines: which figure each shows, in what unit, and Lamina's first and final targets for it.
--
-- A target is { factor, engine, figure }: at most `factor` times that engine's figure, by default the line's
-- own. With a factor alone, it is that much in the line's unit. On a `rate` line more is better, and targets
-- are "at least". Of several runs the best counts, except on a `worst` line.
local lines = {
  { "load", "Load the CSV", "s", first = { 1, "duckdb" }, final = { 1, "deltalake" } },
  { "size", "On disk", "MB", first = { 1, "duckdb" }, final = { 1, "deltalake" } },
  { "group_by", "Group-by", "ms", first = { 2, "duckdb" }, final = { 0.5, "duckdb" } },
  { "filter", "Filtered count", "ms", first = { 2, "duckdb" }, final = { 0.5, "duckdb" } },
  { "get_first_pass", "Get by key, first pass", "µs" },
  { "get", "Get by key", "µs", first = { 1, "sqlite" }, final = { 0.5, "sqlite" } },
  { "scan", "All rows into Lua tables", "s", first = { 1, "sqlite" }, final = { 0.5, "sqlite" } },
  { "sql_group_by", "SQL: group-by", "ms", first = { 2, "duckdb" }, final = { 1, "duckdb" } },
  { "sql_get", "SQL: prepared look-up", "µs", first = { 2, "sqlite" } },
  { "join_planes", "SQL: join with planes", "ms", first = { 1.5, "sqlite" } },
  { "join_airports", "SQL: join with airports", "ms", first = { 1.5, "sqlite" } },
  { "join_weather", "SQL: join with weather", "ms", first = { 1.5, "sqlite" } },
  { "insert", "Durable one-row insert", "ms", first = { 2, "sqlite" }, final = { 1.25, "sqlite" } },
  { "update", "Durable one-row update", "ms", first = { 2, "sqlite" }, final = { 1.25, "sqlite" } },
  { "update_month", "Update a month", "ms", first = { 0.5, "deltalake" }, final = { 0.5, "sqlite" } },
  {
    "update_month_by_function",
    "The same by a Lua function",
    "ms",
    first = { 0.5, "deltalake", "update_month" },
    final = { 1.25, "sqlite", "update_month" },
  },
  { "upsert", "Upsert 10,000 rows", "ms", first = { 1, "sqlite" }, final = { 0.75, "duckdb" } },
  { "group_by_after", "Group-by after the writes", "ms", first = { 2, "duckdb" }, final = { 0.5, "duckdb" } },
  {
    "first_version",
    "Group-by at the first version",
    "ms",
    first = { 0.5, "deltalake" },
    final = { 1, "duckdb", "group_by" },
  },
  { "writers", "4 writers", "commits/s", rate = true, first = { 1, "sqlite" }, final = { 1.5, "sqlite" } },
  { "writers_failed", "4 writers, failed", "commits", worst = true, first = { 0 } },
  { "memory", "Peak memory in those steps", "MB", worst = true, final = { 512 } },
  { "text_load", "Load, text keys in random order", "s", final = { 1, "duckdb" } },
  { "many_groups", "Group-by with 100,000 groups", "ms", final = { 1, "duckdb" } },
  { "first_query", "Group-by in a new process", "ms", final = { 1.5, "duckdb" } },
  { "small_cache_group_by", "Four times the cache: group-by", "ms", final = { 1.5, "duckdb" } },
  { "small_cache_sums", "Four times the cache: 14 sums", "ms", final = { 1.5, "duckdb" } },
  { "unsynced_insert", "Unsynced one-row insert", "µs", final = { 1, "sqlite" } },
  { "unsynced_update", "Unsynced one-row update", "µs", final = { 1, "sqlite" } },
  { "rising_pause", "Worst commit, rising keys", "ms", final = { 10, "lamina", "rising_median" } },
  { "random_pause", "Worst commit, random keys", "ms", final = { 10, "lamina", "random_median" } },
  { "processes", "4 writing processes", "commits/s", rate = true, final = { 1, "sqlite" } },
  { "processes_failed", "4 writing processes, failed", "commits", worst = true, final = { 0 } },
  { "get_beside", "Get beside a writing process", "µs", final = { 1, "sqlite" } },
  { "get_beside_aged", "The same after many commits", "µs", final = { 1, "sqlite" } },
  { "follower_memory", "Following them with a cache of 16 MiB", "MB", worst = true, final = { 80 } },
  { "aged_group_by", "Aged: group-by", "ms", final = { 1.5, "lamina", "fresh_group_by" } },
  { "aged_old_group_by", "Aged: group-by, old version", "ms", final = { 4, "lamina", "fresh_group_by" } },
  { "aged_get", "Aged: get by key", "µs", final = { 1.5, "lamina", "fresh_get" } },
  { "live_group_by", "Aged, before a reopen: group-by", "ms", final = { 1.5, "lamina", "fresh_group_by" } },
  { "live_get", "Aged, before a reopen: get by key", "µs", final = { 1.5, "lamina", "fresh_get" } },
  { "aged_update", "Aged: durable one-row update", "ms", final = { 1.5, "lamina", "fresh_update" } },
  { "aged_open", "Aged: open", "ms", final = { 3, "lamina", "fresh_open" } },
  { "bytes_per_update", "Aged: disk for each update", "bytes", final = { 100 } },
  { "busy_get", "Get beside a load, 99th percentile", "µs", final = { 5, "lamina", "idle_get" } },
  { "guarded_update", "Update, a policy reads it", "ms", final = { 1.25, "lamina", "unguarded_update" } },
  { "guarded_load", "Load, policies read its counts", "s", final = { 1.02, "lamina", "unguarded_load" } },
  { "audit", "Ten times the load, a policy reads every row", "s" },
  { "audit_memory", "Its peak memory with that policy", "MB", worst = true, final = { 512 } },
  { "counter", "4 threads merge one counter", "commits/s", rate = true },
  { "counter_retries", "4 threads merge one counter, run again", "commits", worst = true, final = { 0 } },
  { "row_history", "A row's history, per change", "µs", final = { 20, "lamina", "get_after_commits" } },
  { "erase", "Erase one row of ten times as many", "s" },
  { "erase_memory", "Its peak memory beyond the cache", "MB", worst = true, final = { 256 } },
  { "two_workers", "Load with two workers", "s", first = { 0.625, "lamina", "one_worker" } },
  { "publish", "Publish staged rows", "ms", first = { 0.05, "lamina", "stage" } },
  { "load_once", "Load in a new process", "s" },
  { "load_tenfold", "The same, ten times the rows", "s", first = { 12, "lamina", "load_once" } },
  { "tenfold_memory", "Its peak memory", "MB", worst = true, first = { 512 } },
  { "load_arrow", "The same rows from Arrow", "s", first = { 0.5, "lamina", "load_tenfold" } },
}

for _, ddl in ipairs {
  "add_column", "rename_column", "change_type", "change_comment", "drop_column", "set", "reset",
  "rename_table", "drop_table",
} do
  lines[#lines + 1] = { ddl, ddl .. " on those rows", "ms", first = { 2, "lamina", ddl .. "_empty" } }
end

for _, kind in ipairs { "overwrites", "updates" } do
  local label = ("20 full %s, then clean"):format(kind)
  lines[#lines + 1] = { "after_" .. kind, label, "MB", worst = true, first = { 1.3, "lamina", "fresh_size" } }
end

for _, step in ipairs {
  { "latest", "the latest 20 issues" },
  { "next_page", "the next 20 after a key" },
  { "by_email", "by a unique text column" },
  { "by_owner", "one owner's latest 20" },
} do
  local target = { 1.5, "lamina", step[1] .. "_sqlite" }
  lines[#lines + 1] = { step[1], "Scan: " .. step[2], "µs", first = target }
  lines[#lines + 1] = { step[1] .. "_sql", "SQL: " .. step[2], "µs", first = target }
end
lines[#lines + 1] =
{ "indexed_insert", "One-row insert with two indexes", "ms", first = { 1.3, "lamina", "unindexed_insert" } }
lines[#lines + 1] =
{ "indexed_load", "Load with two indexes", "s", first = { 2, "lamina", "unindexed_load" } }
lines[#lines + 1] = { "indexing", "Create those two beside a writer", "s" }
lines[#lines + 1] = { "indexing_insert", "The writer's slowest insert", "ms", worst = true }
lines[#lines + 1] =
{ "indexing_memory", "Their peak memory beyond the cache", "MB", worst = true, final = { 256 } }

for _, step in ipairs {
  { "text_key_get", "get by a random text key", "µs", "text_key_get_sqlite" },
  { "long_get", "get with 2 KB of text", "µs", "long_get_sqlite" },
  { "narrow_get", "SQL look-up beside that text", "µs", "narrow_get_sqlite" },
  { "large_upsert", "upsert 2,000 random keys", "ms", "small_upsert" },
} do
  local label = "Four times the cache: " .. step[2]
  lines[#lines + 1] = { step[1], label, step[3], first = { 10, "lamina", step[4] } }
end

for _, line in ipairs {
  { "dropped_holder", "9,000 tables dropped: the holder's memory", "MB" },
  { "dropped_follower", "9,000 tables dropped: a follower's memory", "MB" },
  { "dropped_open", "9,000 tables dropped: open", "ms" },
  { "dropped_idle", "9,000 tables dropped: an idle round", "ms" },
  { "dropped_clean", "9,000 tables dropped: clean", "ms" },
  { "dropped_history", "9,000 tables dropped: the first ten commits", "ms" },
  { "restored_holder", "9,000 restores: the holder's memory", "MB" },
  { "restored_follower", "9,000 restores: a follower's memory", "MB" },
  { "tables_at", "9,000 tables: db:at", "µs" },
  { "tables_find", "9,000 tables: finding one by name", "µs" },
  { "tables_idle", "9,000 tables: an idle round", "ms" },
  { "tags_history", "9,000 tags: the last ten commits", "µs" },
  { "readers_history", "3,000 open readers: a history", "ms" },
  { "writers_commit", "1,000 open writers: a commit", "µs" },
  { "versions_round", "30,000 versions kept: dropping one more", "µs" },
} do
  line.final = { 2, "lamina", line[1] .. "_few" }
  lines[#lines + 1] = line
end

return lines
