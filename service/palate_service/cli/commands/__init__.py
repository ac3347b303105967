"""The commands, a file for each subject. What they share is in the folder above."""
