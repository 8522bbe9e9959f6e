---Replaces the stock with a night's file. As the night names the job, running this again does no harm.
---
---    lamina-lua load.lua DB FILE NIGHT
local lamina = require("lamina")

local path, file, night = ...

-- Attaching works whether or not an application holds the database.
local db <close> = lamina.attach(path)
local commit = assert(db:load("stock", file, { mode = "overwrite", job = "stock " .. night }))
local outcome = commit.replayed and "already loaded" or "loaded"
print(("%s: %s as version %d"):format(night, outcome, commit.version))
