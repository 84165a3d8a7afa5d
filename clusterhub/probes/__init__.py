"""What a node is and whether it can take work: the probe, its parsers, and the rules that judge a reading."""
