"""The command line: options, files in and out, and a thin layer on the public functions."""
