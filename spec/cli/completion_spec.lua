-- Asks each shell what it would offer, with the script that `lamina --completion` prints.
local Shop = require("spec.cli.shop")
local support = require("spec.support")

local SCRIPTS = {
  bash = [[
    source <(lamina --completion bash)
    read -ra COMP_WORDS <<<"$1"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _lamina
    echo "${COMPREPLY[*]}"
  ]],
  fish = [[
    lamina --completion fish | source
    complete --do-complete $argv[1] | cut -f 1
  ]],
  -- It completes only on a terminal, where a key that follows the Tab saves the line.
  zsh = [[
    mkdir -p functions && lamina --completion zsh >functions/_lamina
    cat >.zshrc <<'END'
fpath=($PWD/functions $fpath)
autoload -U compinit && compinit -u -D
save() { print -r -- ${${(z)BUFFER}[-1]} >offered; exit }
zle -N save && bindkey '^X' save
zle-line-init() { zle -U "$LINE"$'\t\C-x' }
zle -N zle-line-init
END
    zmodload zsh/zpty
    export LINE=$1 ZDOTDIR=$PWD
    zpty shell zsh -di
    zpty -r shell >/dev/null
    cat offered
  ]],
}

-- Only --long installs the other two shells.
local SHELLS = os.getenv("LAMINA_LONG") and { "bash", "zsh", "fish" } or { "bash" }

describe("completion #slow", function()
  for _, shell in ipairs(SHELLS) do
    it("offers commands, options and their choices in " .. shell, function()
      local shop <close> = Shop.empty()
      shop.dir:write("complete", SCRIPTS[shell])
      for line, expected in pairs {
        ["lamina exp"] = "export",
        ["lamina load shop.db items --evo"] = "--evolve",
        ["lamina load shop.db items --mode ups"] = "upsert",
      } do
        local home = "HOME=$PWD XDG_DATA_HOME=$PWD XDG_CONFIG_HOME=$PWD XDG_CACHE_HOME=$PWD"
        local offered = shop:ok(("%s %s complete %s"):format(home, shell, support.quote(line)))
        assert.are.equal(expected .. "\n", offered)
      end
    end)
  end
end)
