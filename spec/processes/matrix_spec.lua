describe("with each transaction in another process #slow", function()
  require("spec.processes.spread").run("spec/transactions/matrix_spec.lua", _ENV)
end)
