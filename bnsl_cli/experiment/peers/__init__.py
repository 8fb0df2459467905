"""Peers: the algorithms of other libraries, which a config can name when they are installed."""
