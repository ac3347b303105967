"""One file per Faust agent."""
