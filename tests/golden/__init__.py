"""What released versions stored. Every later release must open it."""
