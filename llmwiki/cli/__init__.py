"""The command line: translate arguments, call Wiki, print."""
