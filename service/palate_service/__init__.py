"""The running system: Faust agents, storage, HTTP and commands."""
