"""What moderators work with: the history of labels, the review queue and live quality."""
