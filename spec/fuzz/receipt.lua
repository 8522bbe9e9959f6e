-- Receipts: only a genuine one is published, and any other gets one of Lamina's errors.
local lamina = require("lamina")

local db = lamina.open("db", { sync = false, maintenance_interval = false, threads = 1 })
local t = db:create_table("t", { columns = { { name = "id", type = "int" } } })
local stage = lamina.stage("db", "t")
stage:insert { id = 3 }
local receipt = stage:finish()

-- A receipt is random, so an input that starts with this is edits to it: pairs of a position and a byte.
local EDITS = "receipt:"

local function edited(edits)
  local text = receipt
  for position, byte in edits:gmatch("(.)(.)") do
    local at = position:byte() % (#text + 1)
    text = text:sub(1, at) .. (byte == "\255" and "" or byte) .. text:sub(at + 2)
  end
  return text
end

local function run(bytes)
  local text = bytes:sub(1, #EDITS) == EDITS and edited(bytes:sub(#EDITS + 1)) or bytes
  local published, problem = pcall(t.publish, t, text)
  assert(published == (text == receipt), "a forged receipt was published, or the genuine one was not")
  assert(published or problem.code == "invalid", tostring(problem))
end

local seeds = { EDITS .. "\9f", EDITS .. "\30\255", "lamina-1-4000000000000001-00000000-00000000" }
return { seeds = seeds, run = run }
