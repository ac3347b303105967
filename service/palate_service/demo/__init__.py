"""The whole pipeline on throw-away servers."""
