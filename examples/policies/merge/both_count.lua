---Of two concurrent updates of a page, both add to its `visits`, and the later `seen` stands.

---@param base lamina.Row
---@param mine lamina.Row
---@param theirs lamina.Row
return function(base, mine, theirs)
  return {
    page = base.page,
    visits = theirs.visits + (mine.visits - base.visits),
    seen = mine.seen > theirs.seen and mine.seen or theirs.seen,
  }
end
