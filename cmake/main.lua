-- Closing the state on the way out closes whatever a command or a user's script left open.
os.exit(require("lamina.cli.main")(arg), true)
