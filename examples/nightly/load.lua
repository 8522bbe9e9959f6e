---Replaces the stock with a night's file. As the night names the job, running this again does no harm.
---
---    lamina-lua load.lua DB FILE NIGHT
local lamina = require("lamina")

local path, file, night = ...

-- Attaching works whether or not an application holds the database.
local db <close> = lamina.attach(path)
local commit = db:load("stock", file, { mode = "overwrite", job = "stock " .. night })
print(("%s: %s version %d"):format(night, commit.replayed and "already loaded as" or "loaded as", commit.version))
