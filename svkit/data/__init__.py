"""Data directories, their audio and their trial lists: reading, checking and splitting."""
