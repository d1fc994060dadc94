"""One function for each command. The public ones are named in `vcjax` itself."""
