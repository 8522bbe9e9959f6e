-- Turns the figures of all runs into a Markdown table with ratios, and verdicts unless it is plain.
local lines = require("spec.bench.targets")

local report = {}

report.NAMES = { lamina = "Lamina", sqlite = "SQLite", duckdb = "DuckDB", deltalake = "deltalake" }

-- Figures are recorded in seconds and bytes.
local PER_UNIT = { ms = 1e-3, ["µs"] = 1e-6, MB = 1e6 }

-- What to call one of Lamina's own figures, by the last of these words in its name.
local OWN_FIGURES = {
  once = "one load",
  commits = "a get",
  few = "few",
  fresh = "fresh",
  empty = "empty",
  idle = "idle",
  median = "the median",
  one = "one worker",
  small = "a tenth of the rows",
  stage = "staging",
  unguarded = "no policy",
  unindexed = "no index",
  sqlite = "SQLite",
  tenfold = "the CSV",
}

local function name_of(engine, figure)
  if engine ~= "lamina" then return report.NAMES[engine] end
  local name
  for word in figure:gmatch("%a+") do name = OWN_FIGURES[word] or name end
  return name
end

-- The figure that stands for several runs, or nil if none has it.
local function figure_of(runs, name, line)
  local choose = (line.rate or line.worst) and math.max or math.min
  local chosen
  for _, figures in ipairs(runs or {}) do
    chosen = figures[name] and choose(figures[name], chosen or figures[name]) or chosen
  end
  return chosen
end

local function rounded(number)
  return (number >= 100 and "%.0f" or "%.3g"):format(number)
end

local function in_unit(figure, line)
  return figure / (PER_UNIT[line[3]] or 1)
end

local function new_tally()
  return { met = 0, missed = 0, unmeasured = 0 }
end

local function summary(tally)
  return ("%d met, %d missed, %d not measured"):format(tally.met, tally.missed, tally.unmeasured)
end

-- Returns { value, against, met }: a ratio to the figure named `against`, or else one in the line's unit.
-- There is no value if a figure is missing.
function report.judge(target, line, results)
  local factor, engine, other = table.unpack(target)
  local figure = figure_of(results.lamina, line[1], line)
  local verdict = { against = engine and name_of(engine, other) }
  if figure and engine then
    local baseline = figure_of(results[engine], other or line[1], line)
    verdict.value = baseline and figure / baseline
  elseif figure then
    verdict.value = in_unit(figure, line)
  end
  local value = verdict.value
  verdict.met = value and (line.rate and value >= factor or not line.rate and value <= factor)
  return verdict
end

-- Returns the text of a target's cell, and adds the verdict to the tally.
local function cell_of(target, line, results, tally)
  local verdict = report.judge(target, line, results)
  local outcome = not verdict.value and "unmeasured" or verdict.met and "met" or "missed"
  tally[outcome] = tally[outcome] + 1
  if not verdict.value then return "needs " .. verdict.against end
  local value, relation = verdict.value, line.rate and "≥" or "≤"
  local shown = verdict.against and ("%.2f × %s"):format(value, verdict.against) or rounded(value)
  return ("%s: %s (%s %g)"):format(verdict.met and "met" or "MISSED", shown, relation, target[1])
end

-- The ratio that the line's last measured target is about.
local function ratio_of(line, results)
  for _, kind in ipairs { "final", "first" } do
    local verdict = line[kind] and report.judge(line[kind], line, results) or {}
    if verdict.value and verdict.against then return ("%.2f × %s"):format(verdict.value, verdict.against) end
  end
  return ""
end

-- The columns from 2 to `last_figure` hold numbers, and are aligned to the right.
local function markdown(rows, last_figure)
  local widths, rule = {}, {}
  for column = 1, #rows[1] do
    widths[column] = 0
    for _, cells in ipairs(rows) do
      widths[column] = math.max(widths[column], utf8.len(cells[column]))
    end
    rule[column] = ("-"):rep(widths[column] - 1) .. (column > 1 and column <= last_figure and ":" or "-")
  end
  table.insert(rows, 2, rule)

  local text = {}
  for index, cells in ipairs(rows) do
    for column, cell in ipairs(cells) do
      local padding = (" "):rep(widths[column] - utf8.len(cell))
      cells[column] = column > 1 and column <= last_figure and padding .. cell or cell .. padding
    end
    text[index] = "| " .. table.concat(cells, " | ") .. " |\n"
  end
  return table.concat(text)
end

-- `engines` are names, in the order of the columns; `results` has an array of runs' figures under each.
function report.render(engines, results, plain)
  local header = { "Step" }
  for _, engine in ipairs(engines) do
    table.insert(header, report.NAMES[engine])
  end
  table.move(plain and { "Ratio" } or { "First target", "Final target" }, 1, 2, #header + 1, header)

  local rows = { header }
  local tallies = { first = new_tally(), final = new_tally() }
  for _, line in ipairs(lines) do
    if figure_of(results.lamina, line[1], line) then
      local cells = { ("%s, %s"):format(line[2], line[3]) }
      for _, engine in ipairs(engines) do
        local figure = figure_of(results[engine], line[1], line)
        table.insert(cells, figure and rounded(in_unit(figure, line)) or "")
      end
      if plain then
        table.insert(cells, ratio_of(line, results))
      else
        table.insert(cells, line.first and cell_of(line.first, line, results, tallies.first) or "")
        table.insert(cells, line.final and cell_of(line.final, line, results, tallies.final) or "")
      end
      table.insert(rows, cells)
    end
  end
  if plain then return markdown(rows, #engines + 1) end
  return ("%s\nFirst targets: %s.\nFinal targets: %s.\n")
    :format(markdown(rows, #engines + 1), summary(tallies.first), summary(tallies.final))
end

return report
