"""What the commands do: read, check, delegate and write. Only workflows create a Task."""
