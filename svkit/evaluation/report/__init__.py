"""Tables and plots, written as console text, HTML, JSON and CSV."""
