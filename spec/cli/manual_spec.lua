local Shop = require("spec.cli.shop")
local support = require("spec.support")

describe("the manual of the command line", function()
  it("shows what its commands really print, one after the other", function()
    local shop <close> = Shop.empty()
    local manual, replayed = {}, {}
    for block in support.read_file("docs/command-line.md"):gmatch("```console\n(.-)```") do
      manual[#manual + 1] = block
      for command in ("\n" .. block):gmatch("\n%$ ([^\n]*)") do
        replayed[#replayed + 1] = "$ " .. command .. "\n" .. shop:ok(command)
      end
    end
    assert.is_true(#replayed > 0)
    assert.are.equal(table.concat(manual), table.concat(replayed))
  end)
end)
