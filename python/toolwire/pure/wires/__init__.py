"""One folder for each wire: its decoder, its encoder, and its form of a turn."""
