"""Reading text and YAML, writing a command's outputs, and finding bundled files."""
