"""Each command, callable without the command line: options in, a result out. They print nothing."""
