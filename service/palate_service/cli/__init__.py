"""The `palate` command. Heavy imports wait inside commands, so that `--help` is quick."""
