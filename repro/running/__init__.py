"""Running a target beside torch, and recording what it did."""
