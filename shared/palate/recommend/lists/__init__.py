"""Around the pipeline: requests and scenarios, the items that a list may hold, and paging."""
