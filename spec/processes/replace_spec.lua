describe("with each transaction in another process #slow", function()
  require("spec.processes.spread").run("spec/history/replace_spec.lua", _ENV)
end)
