-- Draws Lamina's ratios to its peers as an SVG bar chart on a logarithmic scale.
local lines = require("spec.bench.targets")
local report = require("spec.bench.report")

local chart = {}

local TITLE = "Lamina's time or size over the peer's. Left is better."
local WIDTH, ROW_HEIGHT, TOP, BOTTOM = 860, 22, 48, 12
local LABELS_END, EVEN_X, DOUBLING_WIDTH = 250, 570, 70
local GRID = { 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4 }
local AHEAD_COLOUR, BEHIND_COLOUR = "#2a7ab0", "#d1690f"

local function x_of(ratio)
  return EVEN_X + math.log(math.max(GRID[1], math.min(GRID[#GRID], ratio)), 2) * DOUBLING_WIDTH
end

local function text(x, y, anchor, words)
  return ('<text x="%.0f" y="%d" text-anchor="%s">%s</text>'):format(x, y, anchor, words)
end

local function stroke(x, from, to, colour)
  return ('<path d="M%.0f %dV%d" stroke="%s"/>'):format(x, from, to, colour)
end

-- A rate is turned into a time, so that left is better on every row.
local function bar(line, verdict, top)
  local ratio = line.rate and 1 / verdict.value or verdict.value
  local x, colour = x_of(ratio), ratio <= 1 and AHEAD_COLOUR or BEHIND_COLOUR
  return table.concat({
    text(LABELS_END, top + 15, "end", line[2]),
    ('<rect x="%.0f" y="%d" width="%.0f" height="14" fill="%s"/>')
      :format(math.min(x, EVEN_X), top + 4, math.abs(x - EVEN_X), colour),
    text(x_of(GRID[#GRID]) + 12, top + 15, "start", ("%.2f × %s"):format(ratio, verdict.against)),
  }, "\n")
end

-- Has a row for each final target that names a peer which has run.
function chart.render(results)
  local bars = {}
  for _, line in ipairs(lines) do
    local peer = line.final and line.final[2]
    local verdict = peer and peer ~= "lamina" and report.judge(line.final, line, results)
    if verdict and verdict.value then table.insert(bars, bar(line, verdict, TOP + #bars * ROW_HEIGHT)) end
  end

  local height = TOP + #bars * ROW_HEIGHT + BOTTOM
  local parts = {
    ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13">')
      :format(WIDTH, height),
    '<rect width="100%" height="100%" fill="white"/>',
    text(WIDTH / 2, 18, "middle", TITLE),
  }
  for _, ratio in ipairs(GRID) do
    table.insert(parts, stroke(x_of(ratio), TOP - 4, height - BOTTOM, ratio == 1 and "#777" or "#ddd"))
    local label = ratio < 1 and ("1/%d"):format(1 / ratio) or ratio
    table.insert(parts, text(x_of(ratio), TOP - 8, "middle", label))
  end
  return ("%s\n%s\n</svg>\n"):format(table.concat(parts, "\n"), table.concat(bars, "\n"))
end

return chart
