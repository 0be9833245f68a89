"""What the bug is, and what each run says about it. Nothing here reads, writes or runs anything."""
